"""The options that only a service has: publishing and choosing versions, and monitors."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from zscale.options.base import Options
from zscale.options.operations import DriftOptions, Threshold, TransformOptions
from zscale.options.reading import ApplyOptions
from zscale.options.types import Number, Text, Verbatim, checked_name

DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
PARTITION_NAME = re.compile(r"[A-Za-z0-9._:=+-]{1,128}")


def _number_or_name(value: Any) -> Any:
    if type(value) not in (int, str):
        raise ValueError("it should be a version's number or digest, an alias or 'latest'")
    return value


def _partition_name(value: Any) -> str:
    name = checked_name(value)
    if not PARTITION_NAME.fullmatch(name):
        hint = " (in a URL's query, '+' is written %2B)" * (" " in name)
        raise ValueError(f"it should be 1 to 128 letters, digits and '._:=+-'{hint}")
    if name in (".", ".."):
        raise ValueError("in a URL's path it would mean a folder, so choose another name")
    return name


def _window(value: Any) -> int | Literal[False]:
    if value is False or (type(value) is int and 1 <= value < 2**31):
        return value
    raise ValueError("it should be a number of partitions, from 1, or false")


def _half_life(value: Any) -> float | Literal[False]:
    if value is False:
        return False
    if type(value) not in (int, float) or not 0 < value < 2**63:
        raise ValueError("it should be a positive number of partitions, or false")
    return float(value)


PartitionName = Annotated[
    str, PlainValidator(_partition_name, json_schema_input_type=str), Verbatim()
]
_Window = Annotated[
    int | Literal[False], PlainValidator(_window, json_schema_input_type=int | Literal[False])
]
_HalfLife = Annotated[
    float | Literal[False],
    PlainValidator(_half_life, json_schema_input_type=float | Literal[False]),
]
# The registry checks the range of a number and the spelling of an alias.
VersionReference = Annotated[int | str, BeforeValidator(_number_or_name), Verbatim()]
ExpectedVersion = (
    Annotated[int, Field(ge=0, le=2**63 - 1)] | Annotated[str, Field(pattern=f"^{DIGEST.pattern}$")]
)


class DescribeOptions(Options):
    """The options of every call that answers with a version's description."""

    brief: bool = False
    """Give `n_groups` in place of the statistics of each group."""


class PublishOptions(DescribeOptions):
    """The options of every call that stores a new version."""

    mode: Literal["new", "append", "refit"] | None = None
    """`append` merges into the latest version, and inherits its features and options. `refit`
    fits the data alone, with the latest version's options. By default `append` with a
    `partition`, and `new` without."""
    partition: PartitionName | None = None
    """A name for this data, such as its date. It replaces a partition of the same name."""
    window: _Window | None = None
    """Keep only the last so many partitions, in the order of their names. Stored."""
    half_life: _HalfLife | None = None
    """A partition's weight halves with every so many later ones. Stored."""
    expected_version: ExpectedVersion | None = None
    """Refuse, unless the latest version has this number or digest. 0 stands for none."""
    description: Text | None = None
    """Free text. A version that builds on another inherits it."""
    dry_run: bool = False
    """Answer with the description, in which `version` is null, and store nothing."""

    @property
    def appends(self) -> bool:
        """Whether the data is merged into the latest version, if there is one."""
        return self.partition is not None if self.mode is None else self.mode == "append"


class PushOptions(PublishOptions):
    """The options of a call that stores a scaler which was fitted elsewhere."""

    new_features: Literal["ignore", "add"] | None = None
    """What an append or a partition does with a feature that the first fit did not have. By
    default, the scaler is refused."""


class VersionOptions(Options):
    """The options of every call that uses a stored version."""

    version: VersionReference | None = None
    """A number, a digest, an alias or `latest`. By default the alias `default` if set, else
    `latest`."""


class MoveAliasOptions(Options):
    """Where an alias is to point, and on which conditions."""

    version: VersionReference | None = None
    """A number, a digest, another alias or `latest`. Required, except for a rollback."""
    rollback: bool = False
    """Undo the alias's last move. A further rollback undoes the move before that."""
    expected_version: ExpectedVersion | None = None
    """Refuse, unless the alias points at this number or digest now. 0 stands for unset."""
    max_change: Annotated[Number, Field(ge=0)] | None = None
    """Refuse, if the diff from the alias's present target has a larger `max_change`, or null."""
    note: Annotated[Text, Field(max_length=4096)] | None = None
    """Why the alias is moved. The history keeps it."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if self.rollback == (self.version is not None):
            raise ValueError("give exactly one of 'version' and rollback=true")
        return self


class PartitionRangeOptions(Options):
    """The options that export some of a version's partitions, as for a backtest."""

    since: PartitionName | None = None
    """Merge only the partitions from this name on. It need not be that of a partition."""
    until: PartitionName | None = None
    """Merge only the partitions up to this name, and including it."""

    @property
    def has_range(self) -> bool:
        return self.since is not None or self.until is not None


BaselineName = Literal["auto", "rows", "partitions"]


class MonitorOptions(Options):
    """How a dataset's traffic is kept and judged."""

    period_seconds: Annotated[int, Field(ge=1, le=366 * 86400)] = 3600
    """How long a period is. Changing it deletes the traffic so far, and so needs `force`."""
    keep_periods: Annotated[int, Field(ge=1, le=100_000)] = 168
    """How many periods are kept, the running one included."""
    threshold: Threshold = 0.1
    """The smallest change that counts: in standard deviations, or as a fraction."""
    baseline: BaselineName = "auto"
    """`auto` allows for daily and weekly cycles. `rows` and `partitions` judge each period by
    itself, as drift does; with `partitions`, a period should be as long as a partition."""
    force: bool = False
    """Make the change even if it deletes recorded traffic."""


class ServiceTransformOptions(TransformOptions):
    monitor: bool = True
    """Whether the rows count as traffic, if the dataset has a monitor."""


class ServiceDriftOptions(DriftOptions):
    baseline: BaselineName = "auto"
    """`rows` takes the data as a sample of the fitted rows. `partitions` takes it as one more
    of the version's partitions, of which it needs 8. `auto` is `partitions` if there are 8."""


def _instant(value: Any) -> str:
    try:
        instant = value if isinstance(value, datetime) else datetime.fromisoformat(value)
    except (TypeError, ValueError):
        hint = " (in a URL's query, '+' is written %2B)" * (" " in str(value))
        raise ValueError(f"it should be an instant such as 2026-03-01T09:30:00Z{hint}") from None
    if instant.utcoffset() is None:
        raise ValueError("it needs a time zone, as in 2026-03-01T09:30:00Z")
    return instant.isoformat()


class ReportOptions(ApplyOptions):
    at: (
        Annotated[str, PlainValidator(_instant, json_schema_input_type=datetime), Verbatim()] | None
    ) = None
    """When the data was served, with a time zone; by default now. It needs the right to write."""

"""The routes' option models, and the shapes of their JSON answers.

An answer's class name is its name in the OpenAPI document, and so in generated clients.
"""

from datetime import datetime
from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, Field, field_validator
from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.errors import Conflict, InvalidOption
from zscale.io.batch import ColumnType
from zscale.options import DeriveOptions, FitOptions, InverseOptions, Options
from zscale.options.export import ExportOptions
from zscale.options.service import (
    DescribeOptions,
    MoveAliasOptions,
    PartitionRangeOptions,
    PublishOptions,
    PushOptions,
    ServiceDriftOptions,
    ServiceTransformOptions,
    VersionOptions,
    VersionReference,
)
from zscale.options.types import Text, Verbatim
from zscale.registry.listings import LONGEST_PAGE
from zscale.registry.usage import IN_USE_DAYS, KEPT_DAYS
from zscale.registry.versions import DATASET_ID, LARGEST_NUMBER, LATEST, is_digest, parse_ref
from zscale.schema.schema import Role

DatasetId = Annotated[str, Field(pattern=f"^{DATASET_ID.pattern}$"), Verbatim()]
Ref = Annotated[VersionReference, AfterValidator(parse_ref)]
NonNegative = Annotated[int, Field(ge=0, le=LARGEST_NUMBER)]


class DatasetRequest(Options):
    """Names a dataset."""

    dataset_id: DatasetId
    """The dataset. Teams prefix theirs, as in `risk.loans`."""


class VersionRequest(VersionOptions, DatasetRequest):
    """Names a version of a dataset."""

    _parse_version = field_validator("version")(parse_ref)


class DescribeRequest(DescribeOptions, VersionRequest):
    """Names a version, and says how much to tell of it."""


class PublishRequest(PublishOptions, DatasetRequest):
    """What every request that makes a version takes."""


class FitRequest(FitOptions, PublishRequest):
    """The options of `/fit`."""


class TransformRequest(ServiceTransformOptions, VersionRequest):
    """The options of `/transform`."""


class InverseRequest(InverseOptions, VersionRequest):
    """The options of `/inverse`."""


class DriftRequest(ServiceDriftOptions, VersionRequest):
    """The options of `/drift`."""


class ImportRequest(DeriveOptions, PublishRequest, PushOptions):
    """The options for making a version without data."""

    scaler: dict[str, Any] | None = None
    """A scaler document, as the export gives it."""
    from_version: Ref | None = None
    """The version whose statistics are to get other options."""

    def check_source(self) -> None:
        """Require exactly one source of statistics, and only the options that go with it."""
        sources = list(self.given("scaler", "from_version", "mean"))
        if len(sources) != 1:
            raise InvalidOption("Give exactly one of 'scaler', 'from_version' and 'mean'.")
        if self.partition is not None and self.scaler is None:
            raise InvalidOption(
                f"Only a 'scaler' can be a 'partition'; {sources[0]!r} brings no data."
            )
        if self.new_features is not None and self.scaler is None:
            raise InvalidOption("'new_features' only applies to a 'scaler'. Leave it out.")
        if self.appends and self.scaler is None:
            raise Conflict(
                f"Only a 'scaler' can be appended; {sources[0]!r} brings no data to merge."
            )
        if self.scaler is not None and (others := self.given(*DeriveOptions.model_fields)):
            raise InvalidOption(
                f"A 'scaler' brings its own options, so {next(iter(others))!r} cannot go with it. "
                "Import it, and then change it with 'from_version'."
            )


class ExportRequest(PartitionRangeOptions, ExportOptions, VersionRequest):
    """Names a version, and the format to export it in."""


class PageRequest(Options):
    """Selects one page of a list."""

    limit: Annotated[int, Field(ge=1, le=LONGEST_PAGE)] = 100
    """The most items to list."""
    cursor: Text | None = None
    """The `next_cursor` of the page before."""


class CatalogueRequest(PageRequest):
    """Selects a page of the list of datasets."""

    prefix: Text | None = None
    """List only ids that start with this."""


class DatasetPageRequest(PageRequest, DatasetRequest):
    """Selects a page of one dataset's versions or history."""


class DeleteRequest(DatasetRequest):
    """Names a dataset to delete from."""

    force: bool = False
    """Delete even what another key has used in the last 30 days."""


def _number_or_digest(ref: int | str) -> int | str:
    if not (isinstance(ref, int) or is_digest(ref)):
        raise ValueError("it should be a version's number or digest, since a name can move")
    return ref


class DeleteVersionRequest(DeleteRequest):
    """Names a version to delete."""

    version: Annotated[Ref, AfterValidator(_number_or_digest)]
    """The version's number, or a digest that only this version has."""


class PruneRequest(DatasetRequest):
    """Says which of a dataset's versions to keep."""

    keep: Annotated[NonNegative, Field(ge=1)]
    """How many of the newest versions stay. Those with an alias stay too."""
    unused_days: Annotated[int, Field(ge=0, le=KEPT_DAYS)] = IN_USE_DAYS
    """Also spare versions that were used or had an alias within this many days. 0 turns it off."""
    dry_run: bool = False
    """Give the same answer, and delete nothing."""


class DiffRequest(DatasetRequest):
    """Names two versions of a dataset."""

    base: Ref
    """The version in use, such as `prod`: a number, a digest, an alias or `latest`."""
    version: Ref = LATEST
    """The version that would replace it."""


class AliasRequest(DatasetRequest):
    """Names an alias of a dataset."""

    alias: Text
    """It starts with a letter, and is not `latest`."""


class MoveAliasRequest(MoveAliasOptions, AliasRequest):
    """Names an alias, and says where it is to point."""

    _parse_version = field_validator("version")(parse_ref)


ByFeature = list[float | None]


class Notice(TypedDict):
    """A warning. `code` is stable, and `message` explains it."""

    code: str
    message: str


class Problem(TypedDict):
    """RFC 9457. `code` is stable, and `detail` names the cause, the place and the remedy."""

    type: str
    title: str
    status: int
    detail: str
    code: str


class Statistics(TypedDict):
    """A value for each feature; null where it has no values yet, or where that is not known."""

    count: ByFeature
    missing: ByFeature
    mean: ByFeature
    var: ByFeature
    std: ByFeature
    min: ByFeature
    max: ByFeature
    center: ByFeature
    scale: ByFeature
    power: NotRequired[ByFeature]  # not for a group, since all share it


class Column(TypedDict):
    """A column of the fitted table. `reason` says why it passes through."""

    name: str
    type: ColumnType | None
    role: Role
    reason: str | None
    unit: str | None


class Description(TypedDict):
    """A version: its options and statistics, and who made it."""

    dataset_id: str
    version: int | None  # null after a dry run
    digest: str
    created_at: datetime
    created_by: str | None
    aliases: list[str]
    description: str | None
    options: dict[str, Any]
    n_samples: int | None
    n_partitions: int
    features: list[str]
    ignored: list[str]
    schema: list[Column]
    outputs: list[str]
    statistics: Statistics
    groups: NotRequired[dict[str, Statistics]]
    n_groups: NotRequired[int]  # with `brief`, in place of `groups`
    source: NotRequired[dict[str, Any]]
    warnings: list[Notice]


class Data(TypedDict):
    """`data` has the request's layout. The options that undo the call are echoed beside it."""

    data: list[Any] | dict[str, Any]
    warnings: list[Notice]


class ScaledData(Data):
    """`data` has the request's layout. The options that undo the call are echoed beside it."""

    dataset_id: str
    version: int


class NormalizedData(Data):
    """`center` and `scale` broadcast against `data`, and the options are echoed."""

    center: list[Any]
    scale: list[Any]


class FeatureDrift(TypedDict):
    """How one feature of the data differs from what was fitted."""

    drifted: bool
    mean_shift: float | None
    std_ratio: float | None
    missing_rate: float | None
    out_of_range: float | None
    psi: float | None
    ks: float | None
    wasserstein: float | None
    unseen_rate: NotRequired[float | None]
    distance: NotRequired[float | None]
    drifted_groups: NotRequired[list[str | None]]


class DriftReport(TypedDict):
    """Whether the data has drifted from a version, in all and for each feature."""

    dataset_id: str
    version: int
    drifted: bool
    features: dict[str, FeatureDrift]
    n_samples: int
    warnings: list[Notice]


class FeatureChange(TypedDict):
    """How far one feature's results move, and in which group most. Null if it loses results."""

    max_change: float | None
    group: str | None


class OptionChange(TypedDict):
    """An option's value in each of the two versions."""

    base: Any
    version: Any


class GroupChanges(TypedDict):
    """The labels that only the version has, and those that only the base has."""

    added: list[str]
    removed: list[str]


class Diff(TypedDict):
    """What changes when `version` replaces `base`. `added` and `removed` are output columns."""

    base: int
    version: int
    max_change: float | None
    features: dict[str, FeatureChange]
    added: list[str]
    removed: list[str]
    reordered: bool
    options: dict[str, OptionChange]
    groups: GroupChanges


class Alias(TypedDict):
    """An alias, and the version that it points at."""

    dataset_id: str
    alias: str
    version: int


class Pruned(TypedDict):
    """The numbers of the versions that were deleted."""

    deleted: list[int]


class Health(TypedDict):
    """The answer of a health probe."""

    status: str

"""The shapes of the JSON answers, for the OpenAPI document.

A class's name is its name in that document, and so in generated clients.
"""

from datetime import datetime
from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.io.batch import ColumnType
from zscale.schema.schema import Role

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
    drifted_groups: NotRequired[list[str | None]]


class DriftReport(TypedDict):
    """Whether the data has drifted from a version, in all and for each feature."""

    dataset_id: str
    version: int
    drifted: bool
    features: dict[str, FeatureDrift]
    n_samples: int
    warnings: list[Notice]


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

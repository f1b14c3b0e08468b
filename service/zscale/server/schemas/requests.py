"""The options that routes add to the engine's."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from zscale.options import DeriveOptions, FitOptions, InverseOptions, Options
from zscale.options.export import ExportOptions
from zscale.options.service import (
    DescribeOptions,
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
from zscale.registry.validation import DATASET_ID, LARGEST_NUMBER, parse_ref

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


class ExportRequest(ExportOptions, VersionRequest):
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


class DeleteVersionRequest(DeleteRequest):
    """Names a version by its number alone."""

    version: Annotated[NonNegative, Field(ge=1)]
    """The version's number."""


class PruneRequest(DatasetRequest):
    """Says which of a dataset's versions to keep."""

    keep: Annotated[NonNegative, Field(ge=1)]
    """How many of the newest versions stay. Those with an alias stay too."""
    unused_days: Annotated[int, Field(ge=0, le=KEPT_DAYS)] = IN_USE_DAYS
    """Also spare versions that were used or had an alias within this many days. 0 turns it off."""
    dry_run: bool = False
    """Give the same answer, and delete nothing."""


class AliasRequest(DatasetRequest):
    """Names an alias of a dataset."""

    alias: Text
    """It starts with a letter, and is not `latest`."""


class MoveAliasRequest(AliasRequest):
    """Names an alias, and the version that it is to point at."""

    version: Ref
    """Where the alias is to point."""
    expected_version: NonNegative | None = None
    """Refuse, unless the alias points here now. 0 stands for unset."""

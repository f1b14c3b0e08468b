"""The options that routes add to the engine's."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from zscale.engine.options import (
    DeriveOptions,
    DriftOptions,
    FitOptions,
    InverseOptions,
    Options,
    TransformOptions,
)
from zscale.engine.options.types import Text, Verbatim
from zscale.registry.listings import LONGEST_PAGE
from zscale.registry.validation import DATASET_ID, LARGEST_NUMBER, parse_ref


def _ref(value: Any) -> Any:
    if type(value) not in (int, str):
        raise ValueError("it should be a version's number, an alias or 'latest'")
    return value


DatasetId = Annotated[str, Field(pattern=f"^{DATASET_ID.pattern}$"), Verbatim()]
Ref = Annotated[int | str, BeforeValidator(_ref), AfterValidator(parse_ref), Verbatim()]
Whole = Annotated[int, Field(ge=0, le=LARGEST_NUMBER)]


class DatasetRequest(Options):
    dataset_id: DatasetId
    """The dataset. Teams prefix theirs, as in `risk.loans`."""


class VersionRequest(DatasetRequest):
    version: Ref | None = None
    """A number, an alias or `latest`. By default the alias `default` if set, else `latest`."""


class PublishRequest(DatasetRequest):
    mode: Literal["new", "append"] = "new"
    """`append` merges into the latest version, and inherits its features and options."""
    expected_version: Whole | None = None
    """Refuse, unless this is the latest version. 0 stands for none."""
    description: Text | None = None
    """Free text. A version that builds on another inherits it."""


class FitRequest(FitOptions, PublishRequest):
    pass


class TransformRequest(TransformOptions, VersionRequest):
    pass


class InverseRequest(InverseOptions, VersionRequest):
    pass


class DriftRequest(DriftOptions, VersionRequest):
    pass


class ImportRequest(DeriveOptions, PublishRequest):
    scaler: dict[str, Any] | None = None
    """A scaler document, as the export gives it."""
    from_version: Ref | None = None
    """The version whose statistics are to get other options."""


class ExportRequest(VersionRequest):
    format: Literal["json", "onnx"] = "json"
    """The scaler document, or an ONNX model."""


class PageRequest(Options):
    limit: Annotated[int, Field(ge=1, le=LONGEST_PAGE)] = 100
    """The most items to list."""
    cursor: Text | None = None
    """The `next_cursor` of the page before."""


class CatalogueRequest(PageRequest):
    prefix: Text | None = None
    """List only ids that start with this."""


class DatasetPageRequest(PageRequest, DatasetRequest):
    pass


class NumberRequest(DatasetRequest):
    version: Annotated[Whole, Field(ge=1)]
    """The version's number."""


class PruneRequest(DatasetRequest):
    keep: Annotated[Whole, Field(ge=1)]
    """How many of the newest versions stay. Those with an alias stay too."""


class AliasRequest(DatasetRequest):
    alias: Text
    """It starts with a letter, and is not `latest`."""


class MoveAliasRequest(AliasRequest):
    version: Ref
    """Where the alias is to point."""
    expected_version: Whole | None = None
    """Refuse, unless the alias points here now. 0 stands for unset."""

"""The options of normalize and denormalize."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PlainValidator, model_validator

from zscale.io.array_batch import read_cells
from zscale.options.reading import CsvOptions
from zscale.options.types import Axis, Count, Ddof, Eps, FloatType, IntegerType, Mask, Names, Texts
from zscale.stats.moments import Floats
from zscale.stats.norms import NormKind


def _tensor(value: Any) -> Floats:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiu":
        cells = np.array(value, object)
        read = read_cells(cells.reshape(-1))
        if read.kinds is not None and read.kinds.any():
            raise ValueError("it should be a number, or lists of numbers of one length")
        value = read.values.reshape(cells.shape)
    if not np.isfinite(value).all():
        raise ValueError("numbers must be finite")
    return np.asarray(value, np.float64)


def _parameter(value: Any) -> Floats | dict[str, float]:
    """A pandas series counts as an object if its index holds names."""
    is_named = isinstance(value, dict) or (
        hasattr(value, "items") and all(isinstance(name, str) for name, _ in value.items())
    )
    if not is_named:
        return _tensor(value)
    numbers = {str(name): _tensor(item) for name, item in value.items()}
    if any(number.ndim for number in numbers.values()):
        raise ValueError("an object should have one number for each name")
    return {name: float(number) for name, number in numbers.items()}


_Tensor = Annotated[Floats, PlainValidator(_tensor, json_schema_input_type=float | list[Any])]
_Parameter = Annotated[
    Floats | dict[str, float] | None,
    PlainValidator(_parameter, json_schema_input_type=float | list[Any] | dict[str, float]),
]


class NormOptions(CsvOptions):
    """What both directions take."""

    kind: NormKind
    """Which values share a centre and a scale."""
    feature_axis: Axis | None = None
    """For `batch`, `instance` and `group`: the axis of the features. Required from rank 3."""
    from_axis: Axis | None = None
    """For `layer` and `rms`: this axis and all after it are pooled. Required from rank 3."""
    num_groups: Annotated[Count, Field(ge=1)] | None = None
    """For `group`: into how many equal sets the features are cut."""
    eps: Eps = 1e-5
    """Added to the variance: `scale = sqrt(var + eps)`."""
    formatted_numbers: bool = True
    """Read cells such as `$10.50`, `1.5%`, `(5)`, `1.2K` and `10 kg` as numbers."""
    strip: Texts = ()
    """Texts to take off either end of a number, such as `kg` or `*`. No unit is converted."""
    ddof: Ddof = 0
    """0 as PyTorch's and ONNX's norms; 1 as `torch.std`."""
    gamma: _Parameter = None
    """A number, or one for each feature; for `layer` and `rms`, shaped as the pooled axes."""
    beta: _Parameter = None
    """What is added after gamma, in the same forms."""
    mask: Mask | None = None
    """True or 1 for real values: the data's shape, which may lack its last axes."""
    columns: Names | None = None
    """Names for data that has none."""
    index: Any = None
    """Row labels as pandas writes them. They are only echoed."""
    features: Names | None = None
    """The columns to work on. By default, all that hold numbers."""
    exclude: Names | None = None
    """Columns that are to pass through."""

    @property
    def pools_last_axes(self) -> bool:
        return self.kind in ("layer", "rms")

    @property
    def axis_option(self) -> str:
        """The name of the axis option that the kind takes."""
        return "from_axis" if self.pools_last_axes else "feature_axis"

    @model_validator(mode="after")
    def _options_of_the_kind(self) -> Self:
        for name in self.given("feature_axis", "from_axis").keys() - {self.axis_option}:
            raise ValueError(f"the kind {self.kind!r} takes {self.axis_option!r}, not {name!r}")
        if self.kind == "group" and self.num_groups is None:
            raise ValueError("the kind 'group' needs 'num_groups'")
        if self.kind != "group" and self.num_groups is not None:
            raise ValueError(f"'num_groups' is for the kind 'group', not {self.kind!r}")
        if self.kind == "rms" and self.ddof:
            raise ValueError("the kind 'rms' estimates no mean, so 'ddof' must be 0")
        return self


class NormalizeOptions(NormOptions):
    dtype: FloatType | None = None
    """The type of the output. By default, float32 for float16 and float32, else float64."""


class DenormalizeOptions(NormOptions):
    center: _Tensor
    """As normalize answered it."""
    scale: _Tensor
    """As normalize answered it."""
    dtype: Literal[FloatType, IntegerType] | None = None
    """The type of the output. An integer type rounds to the nearest."""
    warnings: Any = None
    """Ignored, so that an answer can be sent back as it is."""

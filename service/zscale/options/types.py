"""The kinds of value that options take: how each is checked, and its JSON schema."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PlainValidator

from zscale.errors import quoted
from zscale.io.array_batch import tensor_as_array
from zscale.io.labels import canonical_label, label_text
from zscale.steps.pre_transforms import PRE_TRANSFORMS, PreTransformName

Bounds = tuple[float | None, float | None]  # None is an open end

_MOST_TEXTS = 100


@dataclass(frozen=True)
class Verbatim:
    """Marks an option that is text, or a list of texts: in a query, `1` is not a number to it."""

    many: bool = False


def _plain(value: Any) -> Any:
    """Arrays, series and tuples as the lists that JSON would have."""
    if _is_series(value):
        return value.to_dict() if value.index.dtype.kind == "O" else value.tolist()
    if isinstance(value, tuple | range | list):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return np.asarray(tensor_as_array(value)).tolist() if hasattr(value, "__array__") else value


def _is_series(value: Any) -> bool:
    return hasattr(value, "to_dict") and hasattr(value, "index") and value.ndim == 1


def _listed(value: Any) -> list[Any]:
    value = _plain(value)
    return value if isinstance(value, list) else [value]


def _number(value: Any) -> float:
    value = _plain(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{quoted(value)} is not a number")
    if not abs(value) <= np.finfo(np.float64).max.item():
        raise ValueError("numbers must be finite")
    return float(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{quoted(value)} is not text")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError("it is not valid Unicode") from None
    return str(value)


def checked_name(value: Any) -> str:
    """Frames often have integers for names, such as years, or tuples for several levels."""
    if isinstance(value, tuple):
        return _text(str(tuple(_plain(value))))
    return str(value) if type(value) is int else _text(value)


def _texts(value: Any) -> tuple[str, ...]:
    texts = {_text(item).strip() for item in _listed(value)}
    if "" in texts or len(texts) > _MOST_TEXTS:
        raise ValueError(f"it should list up to {_MOST_TEXTS} texts, none of them blank")
    return tuple(sorted(texts))


def _names(value: Any) -> list[str]:
    names = [checked_name(item) for item in _listed(value)]
    if len(set(names)) < len(names):
        raise ValueError("each name must come once")
    return names


def _group_by(value: Any) -> str | list[str]:
    names = _names(value)
    if not names:
        raise ValueError("it should name a column, or list some")
    return names if len(names) > 1 else names[0]


def as_names(option: str | list[str] | None) -> tuple[str, ...]:
    """An option that holds a name, some names or none, as a tuple."""
    return (option,) if isinstance(option, str) else tuple(option or ())


def _axes(value: Any) -> int | tuple[int, ...]:
    axes = _listed(value)
    if not axes or not all(type(axis) is int and -64 <= axis <= 63 for axis in axes):
        raise ValueError("it should be a whole number from -64 to 63, or a list of them")
    return tuple(axes) if len(axes) > 1 else int(axes[0])


def _count_or_false(value: Any) -> int:
    if value is False or (type(value) is int and 0 < value < 2**53):
        return value
    raise ValueError("it should be a whole number from 1 up, or false")


def _affine(value: Any) -> float | list[float] | dict[str, float]:
    if _is_series(value) and list(value.index) != list(range(len(value))):
        if not value.index.is_unique:
            raise ValueError("each name must come once")
        value = value.to_dict()  # labels such as years are names too
    value = _plain(value)
    if isinstance(value, Mapping):
        return {checked_name(name): _number(item) for name, item in value.items()}
    return [_number(item) for item in value] if isinstance(value, list) else _number(value)


def _group_affine(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("it should be an object with a key for each group's label")
    by_label = {label_text(_plain(label)): _affine(item) for label, item in value.items()}
    if None in by_label or len(by_label) < len(value):
        raise ValueError("each label must come once, and none may be empty")
    return {_text(label): item for label, item in by_label.items()}


def _missing_values(value: Any) -> list[Any] | dict[str, list[Any]]:
    def sentinels(items: Any) -> list[Any]:
        kept = [item for item in _listed(items) if item is not None and item == item]
        for item in kept:
            _text(item) if isinstance(item, str) else _number(item)
        # Integers stay exact as far as a column can hold them.
        return [float(n) if type(n) is int and not -(2**63) <= n < 2**64 else n for n in kept]

    if isinstance(value, Mapping):
        return {checked_name(name): sentinels(items) for name, items in value.items()}
    return sentinels(value)


def _interval(value: Any) -> tuple[float, float]:
    bounds = [_number(item) for item in _listed(value)]
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError("it should be [low, high], with low not above high")
    return bounds[0], bounds[1]


def _clip(value: Any) -> Bounds | Literal[False]:
    if (value := _plain(value)) is False:
        return False
    if not isinstance(value, list):
        if (bound := _number(value)) <= 0:
            raise ValueError("it should be a positive number, [low, high] or false")
        return -bound, bound
    if len(value) != 2 or None not in value:
        return _interval(value)
    low, high = (None if item is None else _number(item) for item in value)
    return False if low is None and high is None else (low, high)


def _pre_transform(value: Any) -> str | Literal[False]:
    if value is False or (isinstance(value, str) and value in PRE_TRANSFORMS):
        return value
    raise ValueError(f"it should be {', '.join(map(repr, PRE_TRANSFORMS))} or false")


def _fill(value: Any) -> str | float | Literal[False]:
    if value is False or (isinstance(value, str) and value in ("mean", "median")):
        return value
    if isinstance(value, str | bool):
        raise ValueError("it should be 'mean', 'median', a number or false")
    return _number(value)


def _label(value: Any) -> str:
    if (label := label_text(_plain(value))) is None:
        raise ValueError("a label cannot be empty")
    return canonical_label(label)


def _fill_or_label(value: Any) -> str | float | Literal[False]:
    value = value.item() if isinstance(value, np.generic) else value
    is_float = type(value) is float or (type(value) is int and abs(value) < 2**53)
    return _fill(value) if value is False or is_float else _label(value)


def _categories(value: Any) -> tuple[str, ...] | Literal[False]:
    if value is False:
        return False
    labels = tuple(map(_label, _listed(value)))
    if not labels or len(set(labels)) < len(labels):
        raise ValueError("it should list some labels, each of them once")
    return labels


def _categorical(value: Any) -> str | Literal[False]:
    if value is False or (isinstance(value, str) and value in get_args(Encoding)):
        return value
    raise ValueError(f"it should be {', '.join(map(repr, get_args(Encoding)))} or false")


def _passthrough(value: Any) -> bool | list[str]:
    return value if isinstance(value, bool) else _names(value)


def _names_by_name(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping) or not value:
        raise ValueError("it should be an object with a feature's name for each of some columns")
    return {checked_name(column): checked_name(feature) for column, feature in value.items()}


def _percentiles(value: Any) -> tuple[float, float]:
    low, high = _interval(value)
    if not 0 <= low < high <= 100:
        raise ValueError("it should be two different percentiles, from 0 to 100")
    return low, high


def _array(value: Any) -> NDArray[Any]:
    try:
        return np.atleast_1d(value)
    except ValueError:
        raise ValueError("its rows should be of one length") from None


def _mask(value: Any) -> NDArray[np.bool_]:
    mask = np.asarray(value) if np.isscalar(value) and value == 1 else _array(value)
    if mask.dtype.kind not in "biuf" or not ((mask == 0) | (mask == 1)).all():
        raise ValueError("a mask holds only true and false, or 1 and 0")
    return mask.astype(np.bool_, copy=False)


def _weights(value: Any) -> NDArray[np.float64]:
    weights = _array(value)
    has_booleans = isinstance(value, list) and bool in set(map(type, value))
    if weights.dtype.kind not in "iuf" or has_booleans:
        raise ValueError("it should be a list with one number for each sample, or an array of them")
    for index in np.argwhere(~((weights >= 0) & (weights < math.inf)))[:1]:
        raise ValueError(
            f"the weight of row {index[0] + 1} is {weights[tuple(index)]}, "
            "but a weight must be finite and not negative"
        )
    return weights.astype(np.float64)


def _labels(value: Any) -> NDArray[Any] | str:
    if np.isscalar(value) or isinstance(value, date | Decimal):
        if (label := label_text(_plain(value))) is None:
            raise ValueError("a label cannot be empty")
        return label
    if hasattr(value, "__array__") and (labels := _array(value)).dtype.kind in "iufU":
        if labels.ndim != 1:
            raise ValueError("it should be a list with one label for each sample")
        return labels
    listed = _listed(np.asarray(value, object) if hasattr(value, "__array__") else value)
    return np.fromiter(listed, object, len(listed))


def _checked(check: Any, schema: Any) -> PlainValidator:
    return PlainValidator(check, json_schema_input_type=schema)


_Affine = float | list[float] | dict[str, float]
_Sentinels = float | str | list[float | str]

FloatType = Literal["float16", "float32", "float64"]
IntegerType = Literal["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
UnseenGroup = Literal["error", "pooled"]
UnseenCategory = Literal["error", "other"]
Encoding = Literal["one_hot", "ordinal", "frequency"]

Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
Axis = Annotated[int, Field(ge=-64, le=63)]
Axes = Annotated[int | tuple[int, ...], _checked(_axes, Axis | list[Axis])]
Ddof = Annotated[int, Field(ge=0, le=1)]
Number = Annotated[float, BeforeValidator(_number)]
Eps = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Text = Annotated[str, _checked(_text, str), Verbatim()]
Texts = Annotated[tuple[str, ...], _checked(_texts, list[str] | str), Verbatim(many=True)]
Name = Annotated[str, _checked(checked_name, str), Verbatim()]
Names = Annotated[list[str], _checked(_names, list[str] | str), Verbatim(many=True)]
GroupBy = Annotated[str | list[str], _checked(_group_by, str | list[str]), Verbatim(many=True)]
CountOrFalse = Annotated[
    int, _checked(_count_or_false, Annotated[int, Field(ge=1)] | Literal[False])
]
Affine = Annotated[_Affine, _checked(_affine, _Affine)]
GroupAffine = Annotated[dict[str, _Affine], _checked(_group_affine, dict[str, _Affine])]
MissingValues = Annotated[
    list[Any] | dict[str, list[Any]],
    _checked(_missing_values, _Sentinels | dict[str, _Sentinels]),
]
_Fill = Literal["mean", "median", False] | float
Clip = Annotated[Bounds | Literal[False], _checked(_clip, float | Bounds | Literal[False])]
Fill = Annotated[_Fill, _checked(_fill, _Fill)]
_Label = str | float | bool
FillOrLabel = Annotated[str | float | Literal[False], _checked(_fill_or_label, _Label)]
Categories = Annotated[
    tuple[str, ...] | Literal[False], _checked(_categories, list[_Label] | Literal[False])
]
Categorical = Annotated[str | Literal[False], _checked(_categorical, Encoding | Literal[False])]
Passthrough = Annotated[bool | list[str], _checked(_passthrough, bool | list[str] | str)]
NamesByName = Annotated[dict[str, str], _checked(_names_by_name, dict[str, str])]
PreTransform = Annotated[
    str | Literal[False], _checked(_pre_transform, PreTransformName | Literal[False])
]
Percentiles = Annotated[tuple[float, float], _checked(_percentiles, tuple[float, float])]
Mask = Annotated[NDArray[np.bool_], _checked(_mask, list[Any])]
Weights = Annotated[NDArray[np.float64], _checked(_weights, list[Any])]
Labels = Annotated[
    NDArray[Any] | str,
    _checked(_labels, list[str | float | bool | None] | str | float),
    Verbatim(many=True),
]

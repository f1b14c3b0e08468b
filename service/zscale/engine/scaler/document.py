"""The scaler document: the one form in which a scaler is stored, exported and imported.

Centre and scale are plain numbers, so any program can apply a document, and a stored version
keeps its results whatever later releases compute. The summary, which only merging needs, is
base64 of little-endian float64.
"""

import base64
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import InstanceOf

from zscale.core.summary.moments import FIELDS, Floats, Moments
from zscale.core.summary.sketch import Sketch, SketchRow
from zscale.core.summary.statistics import Statistics
from zscale.core.summary.summary import Summary
from zscale.engine.fit.summarize import check_summary_size
from zscale.engine.inputs.labels import label_text
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.options import CsvOptions, Options, Recipe
from zscale.engine.options.types import Names
from zscale.engine.scaler import derive, format_1, recipes
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidOption, quoted
from zscale.limits import Limits

FORMAT_VERSION = 1

_KNOWN = ("mean", "var", "min", "max")


class _Document(Options):
    format_version: Literal[1]
    digest: str | None = None
    options: dict[str, Any]
    features: Names
    columns: Names
    rank: int | None = None
    masked: bool
    source: dict[str, Any] | None = None
    n_samples: int | None = None
    groups: Names
    center: InstanceOf[list[Any]]
    scale: InstanceOf[list[Any]]
    known: dict[str, Any] | None = None
    moments: str | None = None
    sketches: list[list[str]] | None = None


def export(fitted: FittedScaler) -> bytes:
    """The whole document, as JSON."""
    return _json(_fields(fitted) | {"sketches": _sketch_texts(fitted)})


def dump(fitted: FittedScaler) -> tuple[bytes, bytes | None]:
    """The document without its sketches, which few calls need, and the sketches."""
    sketches = _sketch_texts(fitted)
    return _json(_fields(fitted)), None if sketches is None else _json(sketches)


def load(document: bytes, sketches: bytes | None = None) -> FittedScaler:
    """Undo `dump`."""
    texts = None if sketches is None else orjson.loads(sketches)
    return _fitted(_Document.parse(orjson.loads(document) | {"sketches": texts}))


def imported(given: Mapping[str, Any], limits: Limits) -> FittedScaler:
    """The scaler in a caller's document, which must be whole and agree with itself."""
    version = given.get("format_version")
    if type(version) is not int or version != FORMAT_VERSION:
        raise InvalidOption(
            f"The scaler document has the format_version {quoted(version)}, and this release "
            f"reads {FORMAT_VERSION}. Upgrade zscale, or export the document again."
        )
    try:
        document = _Document.parse(given)
        fitted = _fitted(document)
        _check_layout(fitted, document.n_samples)
        _check_numbers(fitted)
        if document.digest not in (None, fitted.digest):
            raise ValueError("its content does not match its digest")
    except (ValueError, TypeError, KeyError, OverflowError) as fault:
        raise InvalidOption(
            f"The scaler document is damaged or was edited: {str(fault).rstrip('.')}. "
            "Export it again; 'from_version' changes a scaler's options."
        ) from None
    limits.check("max_features", len(document.columns), "The number of columns")
    if fitted.summary is not None:
        check_summary_size(fitted.summary.nbytes, limits)
    return fitted


def _fields(fitted: FittedScaler) -> dict[str, Any]:
    layout, summary = fitted.layout, fitted.summary
    known = {name: getattr(fitted.statistics, name) for name in _KNOWN}
    return {
        "format_version": FORMAT_VERSION,
        "digest": fitted.digest,
        "options": {name: getattr(fitted.recipe, name) for name in format_1.STORED_OPTIONS},
        "features": layout.features,
        "columns": layout.columns,
        "rank": layout.rank,
        "masked": layout.masked,
        "source": layout.source,
        "n_samples": fitted.n_samples,
        "groups": fitted.labels,
        "center": fitted.center,
        "scale": fitted.scale,
        "known": None if summary else known,
        "moments": summary and _base64(summary.moments.state.astype("<f8").tobytes()),
    }


def _fitted(document: _Document) -> FittedScaler:
    recipe = Recipe.parse(document.options)
    features, labels = tuple(document.features), tuple(document.groups)
    layout = TableLayout(
        features, tuple(document.columns), document.rank, document.masked, document.source
    )
    shape = (1 + len(labels), len(features))
    if document.moments is None:
        unknown = np.full(shape, np.nan)
        known = (_floats((document.known or {})[name], (1, len(features))) for name in _KNOWN)
        summary, statistics = None, Statistics(unknown, unknown, *known)
    else:
        state = np.frombuffer(base64.b64decode(document.moments, validate=True), "<f8")
        moments = Moments(state.reshape(len(FIELDS), *shape))
        reading, sketches = recipes.reading_of(recipe, grouped=bool(labels)), document.sketches
        n_samples = document.n_samples or 0
        summary = Summary(features, n_samples, moments, labels, _sketches(sketches), reading)
        statistics = Statistics.of(moments, recipe.ddof)
    center, scale = _floats(document.center, shape), _floats(document.scale, shape)
    return FittedScaler(recipe, layout, summary, statistics, center, scale)


def _check_layout(fitted: FittedScaler, n_samples: int | None) -> None:
    layout, recipe, features = fitted.layout, fitted.recipe, set(fitted.features)
    if not features or [name for name in layout.columns if name in features] != [*layout.features]:
        raise ValueError("its features are not among its columns, in their order")
    if list(fitted.labels) != sorted(filter(None, map(label_text, fitted.labels))):
        raise ValueError("its groups are not sorted labels")
    if not (0 <= (fitted.n_samples or 0) < 2**62 and 0 <= (layout.rank or 0) <= 64):
        raise ValueError("its n_samples or rank is out of range")
    CsvOptions.parse({name: v for name, v in (layout.source or {}).items() if name != "format"})
    _json(layout.source)
    if (
        recipes.revised(recipe, recipes.changes(recipe, Recipe(), layout)).__dict__
        != recipe.__dict__
    ):
        raise ValueError("its options are not as a fit stores them")
    is_known = fitted.summary is None
    if is_known != (n_samples is None) or (recipe.max_value and not is_known):
        raise ValueError("it mixes known statistics with those of data")
    derive.checked(fitted)


@np.errstate(all="ignore")
def _check_numbers(fitted: FittedScaler) -> None:
    center, scale, summary = fitted.center, fitted.scale, fitted.summary
    is_gap = np.isnan(center) & np.isnan(scale)
    if not (is_gap | np.isfinite(center) & np.isfinite(scale) & (scale > 0)).all():
        raise ValueError("a centre is not finite, or a scale is not positive")
    if summary is None:
        known = fitted.statistics
        if len(center) > 1 or is_gap.any() or (known.var < 0).any():
            raise ValueError("it has no moments, but groups, a null centre or a negative variance")
        return
    moments, filled = summary.moments, summary.moments.count > 0
    sizes = np.stack([moments.count, moments.m2, moments.missing])
    in_range = (moments.min <= moments.mean) & (moments.mean <= moments.max)
    is_empty = (moments.state[:-1] == Moments.empty(1, 1).state[:-1]).all(axis=0)
    is_sound = np.where(filled, in_range & np.isfinite(moments.state).all(axis=0), is_empty)
    if not ((sizes >= 0).all() and is_sound.all()):
        raise ValueError("its moments are impossible")
    counts = summary.sketches and [[sketch.count for sketch in row] for row in summary.sketches]
    if counts != (moments.count.tolist() if fitted.recipe.quantiles else None):
        raise ValueError("its sketches do not match its moments")
    again = FittedScaler.of_summary(fitted.recipe, fitted.layout, summary)
    for stated, due in ((center, again.center), (scale, again.scale)):
        if not np.allclose(stated, due, rtol=1e-12, atol=0, equal_nan=True):
            raise ValueError("its center and scale do not follow from its summary")


def _floats(rows: Any, shape: tuple[int, int]) -> Floats:
    array = np.array(rows, np.float64)
    if array.shape != shape:
        raise ValueError(f"it has an array of shape {list(array.shape)}, not {list(shape)}")
    return array


def _sketch_texts(fitted: FittedScaler) -> list[list[str]] | None:
    if not fitted.recipe.quantiles or fitted.summary is None:
        return None
    rows = fitted.whole_summary().sketches or ()
    return [[_base64(sketch.to_bytes()) for sketch in row] for row in rows]


def _sketches(texts: list[list[str]] | None) -> tuple[SketchRow, ...] | None:
    if texts is None:
        return None
    return tuple(
        tuple(Sketch.from_bytes(base64.b64decode(text, validate=True)) for text in row)
        for row in texts
    )


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _json(value: Any) -> bytes:
    def contiguous(array: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(array)

    return orjson.dumps(value, default=contiguous, option=orjson.OPT_SERIALIZE_NUMPY)

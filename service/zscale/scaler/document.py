"""The scaler document: the one form in which a scaler is stored, exported and imported.

What a transform needs is in plain numbers, so any program can apply a document, and a stored
version keeps its results whatever later releases compute. The summary, which only merging needs,
is base64 of little-endian float64.
"""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import InstanceOf

from zscale.errors import InvalidOption, TooLarge, quoted
from zscale.io.json.pieces import dump_in_pieces, list_in_pieces, object_in_pieces
from zscale.limits import Limits
from zscale.options import Options, Recipe
from zscale.options.types import Names
from zscale.scaler import format_1, format_2, gamma_beta, recipes
from zscale.scaler.checks import check_group_parameters, check_summary_size
from zscale.scaler.consistency import check_layout, check_numbers
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.learn import Learned
from zscale.schema.schema import Schema
from zscale.stats.moments import FIELDS, Floats, Moments
from zscale.stats.sketch import Sketch, SketchRow
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Summary

FORMAT_VERSIONS = (1, 2)

_KNOWN = ("mean", "var", "min", "max")
_BASE64_AT_ONCE = 3 * 2**16  # bytes; a multiple of 3 needs no padding


class _Document(Options):
    format_version: Literal[1, 2]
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
    power: InstanceOf[list[Any]] | None = None
    fill: InstanceOf[list[Any]] | None = None
    knots: InstanceOf[list[Any]] | None = None
    known: dict[str, Any] | None = None
    moments: str | None = None
    sketches: list[list[str]] | None = None
    unfaded_count: InstanceOf[list[Any]] | None = None


def export(fitted: FittedScaler) -> bytes:
    """The whole document, as JSON."""
    if fitted.labels:  # the gamma and beta of a group that has left a window are no part of it
        fitted = replace(fitted, recipe=gamma_beta.for_labels(fitted.recipe, fitted.label_rows))
    return b"".join(object_in_pieces(_fields(fitted) | {"sketches": _sketches_text(fitted)}))


def dump(fitted: FittedScaler) -> tuple[bytes, bytes | None]:
    """The document without its sketches, which few calls need, and the sketches."""
    fields, sketches = _fields(fitted), _sketches_text(fitted)
    if fitted.schema.earlier_widths:
        fields["earlier_widths"] = fitted.schema.earlier_widths
    return b"".join(object_in_pieces(fields)), None if sketches is None else b"".join(sketches)


def load(document: bytes, sketches: bytes | None = None) -> FittedScaler:
    """Undo `dump`."""
    texts = None if sketches is None else orjson.loads(sketches)
    fields = orjson.loads(document) | {"sketches": texts}
    earlier_widths = tuple(fields.pop("earlier_widths", ()))
    return _fitted(_Document.parse(fields), earlier_widths)


def imported(given: Mapping[str, Any], limits: Limits) -> FittedScaler:
    """The scaler in a caller's document, which must be whole and agree with itself."""
    version = given.get("format_version")
    if type(version) is not int or version not in FORMAT_VERSIONS:
        raise InvalidOption(
            f"The scaler document has the format_version {quoted(version)}, and this release "
            "reads 1 and 2. Upgrade zscale, or export the document again."
        )
    try:
        document = _Document.parse(given)
        fitted = _fitted(document)
        check_group_parameters(len(fitted.features), limits, fitted.recipe)
        if version != _format_version(fitted.recipe):
            raise ValueError("its format_version is not the one that its options need")
        check_layout(fitted, document.n_samples)
        check_numbers(fitted)
        if document.digest not in (None, fitted.digest):
            raise ValueError("its content does not match its digest")
    except TooLarge:
        raise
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
    schema, summary = fitted.schema, fitted.summary
    known = {name: getattr(fitted.statistics, name) for name in _KNOWN}
    options = {name: getattr(fitted.recipe, name) for name in format_1.STORED_OPTIONS}
    fields = {
        "format_version": _format_version(fitted.recipe),
        "digest": fitted.digest,
        "options": options | format_2.added_options(fitted.recipe),
        "features": schema.features,
        "columns": schema.columns,
        "rank": schema.rank,
        "masked": schema.masked,
        "source": schema.source,
        "n_samples": fitted.n_samples,
        "groups": fitted.labels,
        "center": dump_in_pieces(fitted.center),
        "scale": dump_in_pieces(fitted.scale),
        "known": None if summary else known,
        "moments": summary and _moments_text(summary.moments),
    }
    if format_2.is_needed(fitted.recipe):
        fields["power"] = fitted.parameters.power[0]
        fields["fill"] = dump_in_pieces(fitted.learned.fill)
        curves = fitted.learned.curves
        fields["knots"] = None if curves is None else list_in_pieces(format_2.knot_rows(curves))
    if summary and summary.unfaded_count is not None and fitted.recipe.min_group_count:
        fields["unfaded_count"] = dump_in_pieces(summary.unfaded_count)
    return fields


def _format_version(recipe: Recipe) -> int:
    return 2 if format_2.is_needed(recipe) else 1


def _recipe(document: _Document) -> Recipe:
    """The options, and those of the document's powers that they do not give."""
    if "estimated_powers" in document.options:
        raise ValueError("it has an unknown option")
    recipe, features = Recipe.parse(document.options), document.features
    if document.power is None:
        return recipe
    [powers] = _floats([document.power], (1, len(features)))
    estimated: dict[str, float] = {}
    for own, indices in recipe.feature_sets(features).items():
        if own.has_power and own.power is None and np.isfinite(powers[indices]).all():
            estimated |= {features[index]: float(powers[index]) for index in indices}
        elif not np.array_equal(powers[indices], np.full(len(indices), own.power, float), True):
            raise ValueError("its powers do not follow from its options")
    return recipe.model_copy(update={"estimated_powers": estimated or None})


def _fitted(document: _Document, earlier_widths: tuple[int, ...] = ()) -> FittedScaler:
    recipe = _recipe(document)
    features, labels = tuple(document.features), tuple(document.groups)
    schema = Schema(
        features,
        tuple(document.columns),
        document.rank,
        document.masked,
        document.source,
        earlier_widths,
    )
    shape = (1 + len(labels), len(features))
    if document.moments is None:
        unknown = np.full(shape, np.nan)
        known = (_floats((document.known or {})[name], (1, len(features))) for name in _KNOWN)
        summary, statistics = None, Statistics(unknown, unknown, *known)
    else:
        state = np.frombuffer(base64.b64decode(document.moments, validate=True), "<f8")
        moments = Moments(state.reshape(len(FIELDS), *shape))
        reading = recipes.reading_of(recipe, features, grouped=bool(labels))
        n_samples, sketches = document.n_samples or 0, document.sketches
        counts = None if document.unfaded_count is None else _floats(document.unfaded_count, shape)
        summary = Summary(
            features, n_samples, moments, labels, _sketches(sketches), reading, counts
        )
        statistics = Statistics.of(moments, recipe.ddof)
    learned = Learned(
        _floats(document.center, shape),
        _floats(document.scale, shape),
        None if document.fill is None else _floats(document.fill, shape),
        None if document.knots is None else format_2.read_knots(document.knots, shape),
    )
    return FittedScaler(recipe, schema, summary, statistics, learned)


def _floats(rows: Any, shape: tuple[int, int]) -> Floats:
    array = np.array(rows, np.float64)
    if array.shape != shape:
        raise ValueError(f"it has an array of shape {list(array.shape)}, not {list(shape)}")
    return array


def _sketches_text(fitted: FittedScaler) -> Iterator[bytes] | None:
    if not fitted.recipe.quantiles or fitted.summary is None:
        return None
    rows = fitted.whole_summary().sketches or ()
    return list_in_pieces([_base64(sketch.to_bytes()) for sketch in row] for row in rows)


def _sketches(texts: list[list[str]] | None) -> tuple[SketchRow, ...] | None:
    if texts is None:
        return None
    return tuple(
        tuple(Sketch.from_bytes(base64.b64decode(text, validate=True)) for text in row)
        for row in texts
    )


def _moments_text(moments: Moments) -> Iterator[bytes]:
    """Base64, as a JSON string."""
    data = np.ascontiguousarray(moments.state, "<f8").reshape(-1).view(np.uint8).data
    yield b'"'
    for start in range(0, len(data), _BASE64_AT_ONCE):
        yield base64.b64encode(data[start : start + _BASE64_AT_ONCE])
    yield b'"'


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()

"""The scaler document: the one form in which a scaler is stored, exported and imported.

What a transform needs is in plain numbers, so any program can apply a document, and a stored
version keeps its results whatever later releases compute. The summary, which only merging needs,
is base64 of little-endian float64. Formats 1 and 2 have a subset of the fields of format 3.
"""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import Field, InstanceOf, TypeAdapter, ValidationError

from zscale.errors import InvalidOption, TooLarge, listed, quoted
from zscale.io.batch import ColumnType
from zscale.io.json.text import dump_fields
from zscale.io.nested import Nested
from zscale.limits import Limits
from zscale.options import Options, Recipe
from zscale.options.recipe import NOT_OPTIONS
from zscale.options.types import Names
from zscale.scaler import gamma_beta
from zscale.scaler.categories import Categories
from zscale.scaler.checks import check_group_parameters, check_outputs, check_summary_size
from zscale.scaler.digest import FIRST_OPTIONS, canonical_bytes, later_options
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.integrity import check_structure
from zscale.scaler.learn import Learned
from zscale.schema.schema import Column, Role, Schema
from zscale.stats.moments import FIELDS, Floats, Moments
from zscale.stats.sketch import Sketch
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Sketches, Summary
from zscale.steps import Curve

FORMAT_VERSION = 3

_KNOWN_STATISTICS = ("mean", "var", "min", "max")
_SCHEMA_FLAGS = (
    "rank",
    "masked",
    "features_listed",
    "excluded",
    "has_footer",
    "numeric_labels",
    "source",
)
_COLUMNS = TypeAdapter(tuple[Column, ...])
_CATEGORIES = TypeAdapter(dict[str, Categories])
# The fields of the schema that a document lists only if they have something to say.
_SCHEMA_EXTRAS = ("category_types", "nested", "feature_axes", "feature_shape")
_EXTRAS = TypeAdapter(
    tuple[dict[str, ColumnType], tuple[Nested, ...], tuple[int, ...], tuple[int, ...]]
)


class _Document(Options):
    format_version: Literal[1, 2, 3]
    digest: str | None = None
    checksum: str | None = None
    options: dict[str, Any]
    features: Names
    columns: Names
    rank: int | None = None
    masked: bool
    features_listed: bool = False
    excluded: Names | None = None
    has_footer: bool = False
    numeric_labels: bool | None = None
    kept_sketches: Names | None = None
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
    sketches: list[list[str | None]] | None = None
    unfaded_count: InstanceOf[list[Any]] | None = None
    categories: dict[str, Any] | None = None
    category_types: Any = Field(default_factory=dict)
    nested: Any = ()
    feature_axes: Any = ()
    feature_shape: Any = ()
    label_counts: dict[str, dict[str, float]] | None = None


def export(fitted: FittedScaler) -> bytes:
    """The whole document as JSON, with the sketches that the scaler has loaded."""
    if fitted.labels:  # the gamma and beta of a group that has left a window are no part of it
        fitted = fitted.with_recipe(gamma_beta.for_labels(fitted.recipe, fitted.label_rows))
    fields = _fields(fitted) | {"sketches": _sketches_json(fitted)}
    fields["checksum"] = _checksum(fitted, fields)
    return dump_fields(fields)


def dump(fitted: FittedScaler) -> tuple[bytes, bytes | None]:
    """The document and its sketches, which the registry stores apart since few calls need them."""
    fields, sketches = _fields(fitted), _sketches_json(fitted)
    if fitted.schema.earlier_widths:
        fields["earlier_widths"] = fitted.schema.earlier_widths
    return dump_fields(fields), None if sketches is None else dump_fields(sketches)


def load(document: bytes, sketches: bytes | None = None) -> FittedScaler:
    """Read what `dump` wrote, in this release or an earlier one."""
    fields = orjson.loads(document) | {"sketches": sketches and orjson.loads(sketches)}
    return _read_scaler(fields, tuple(fields.pop("earlier_widths", ())))


def imported(fields: Mapping[str, Any], limits: Limits) -> FittedScaler:
    """Read a caller's document. It must have a sound structure, and match its hashes."""
    version = fields.get("format_version")
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise InvalidOption(
            f"The scaler document has the format_version {quoted(version)}, and this release "
            f"reads 1 to {FORMAT_VERSION}. Upgrade zscale, or export the document again."
        )
    try:
        fitted = _read_scaler(fields)
        check_group_parameters(len(fitted.features), limits, fitted.recipe)
        check_structure(fitted)
        if fields.get("digest") != fitted.digest:
            raise ValueError("its content does not match its digest")
        if version < 3 and "schema" in fields:
            raise ValueError("it has fields of a later format_version")
        if version >= 3 and fields.get("checksum") != _checksum(fitted, fields):
            raise ValueError("its content does not match its checksum")
    except TooLarge:
        raise
    except (ValueError, TypeError, KeyError, OverflowError) as fault:
        raise InvalidOption(
            f"The scaler document is damaged or was edited: {str(fault).rstrip('.')}. "
            "Export it again; 'from_version' changes a scaler's options."
        ) from None
    limits.check("max_features", len(fitted.schema.columns), "The number of columns")
    check_outputs(len(fitted.outputs), limits)
    if fitted.summary is not None:
        check_summary_size(fitted.summary.nbytes, limits)
    return fitted


def _checksum(fitted: FittedScaler, fields: Mapping[str, Any]) -> str:
    """A hash of what the digest leaves out: the schema and the summary.

    It hashes values and not text, so a document survives any program that rewrites its JSON.
    """
    facts = {
        name: fields.get(name) for name in ("schema", "n_samples", "kept_sketches", *_SCHEMA_FLAGS)
    }
    facts |= {name: fields["options"].get(name) for name in ("quantiles", "weight_column")}
    facts |= {name: fields[name] for name in _SCHEMA_EXTRAS if fields.get(name)}
    if fitted.categories:
        facts["label_counts"] = _label_counts_json(fitted)
    checksum = hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS))
    if (summary := fitted.summary) is None:
        checksum.update(canonical_bytes([getattr(fitted.statistics, n) for n in _KNOWN_STATISTICS]))
    else:
        checksum.update(np.ascontiguousarray(summary.moments.state, "<f8").data)
        if fields.get("unfaded_count") is not None:
            checksum.update(canonical_bytes(summary.unfaded_count))
        for row in summary.sketches or ():
            for sketch in filter(None, row):
                checksum.update(sketch.to_bytes())
    return f"sha256:{checksum.hexdigest()}"


def _fields(fitted: FittedScaler) -> dict[str, Any]:
    """The fields of the document, without its sketches and checksum."""
    schema, recipe, summary, learned = fitted.schema, fitted.recipe, fitted.summary, fitted.learned
    known = {name: getattr(fitted.statistics, name) for name in _KNOWN_STATISTICS}
    fields = {
        "format_version": FORMAT_VERSION,
        "digest": fitted.digest,
        "options": {name: getattr(recipe, name) for name in FIRST_OPTIONS} | later_options(recipe),
        "features": schema.features,
        "columns": schema.names,
        "schema": [column._asdict() for column in schema.columns],
        **{name: getattr(schema, name) for name in _SCHEMA_FLAGS},
        "kept_sketches": recipe.kept_sketches,
        "n_samples": fitted.n_samples,
        "groups": fitted.labels,
        "center": learned.center,
        "scale": learned.scale,
        "power": fitted.parameters.power[0],
        "fill": learned.fill,
        "knots": None if learned.curves is None else _knots_json(learned.curves),
        "known": None if summary else known,
        "moments": summary and _moments_json(summary.moments),
    }
    if summary and summary.unfaded_count is not None and recipe.min_group_count:
        fields["unfaded_count"] = summary.unfaded_count
    if fitted.categories:
        fields["categories"] = {
            name: asdict(learned) for name, learned in fitted.categories.items()
        }
        fields["label_counts"] = _label_counts_json(fitted)
    extras = {name: getattr(schema, name) for name in _SCHEMA_EXTRAS}
    extras["nested"] = [nested._asdict() for nested in schema.nested]
    return fields | {name: extra for name, extra in extras.items() if extra}


def _label_counts_json(fitted: FittedScaler) -> dict[str, dict[str, float]]:
    counts = fitted.label_counts
    return {
        name: {label: float(count) for label, count in sorted(counts.get(name, {}).items())}
        for name in fitted.categories
    }


def _knots_json(curves: NDArray[np.object_]) -> list[list[Any]]:
    return [[curve and {"x": curve.x, "y": curve.y} for curve in row] for row in curves]


def _moments_json(moments: Moments) -> str:
    return base64.b64encode(np.ascontiguousarray(moments.state, "<f8").tobytes()).decode()


def _sketches_json(fitted: FittedScaler) -> list[list[str | None]] | None:
    if fitted.summary is None or fitted.summary.sketches is None:
        return None
    return [
        [base64.b64encode(sketch.to_bytes()).decode() if sketch else None for sketch in row]
        for row in fitted.summary.sketches
    ]


def _read_scaler(fields: Mapping[str, Any], earlier_widths: tuple[int, ...] = ()) -> FittedScaler:
    document = _Document.parse({name: value for name, value in fields.items() if name != "schema"})
    recipe, labels = _read_recipe(document), tuple(document.groups)
    schema = _read_schema(document, fields.get("schema"), recipe, earlier_widths)
    shape = (1 + len(labels), len(schema.features))
    data: Summary | Statistics
    if (document.moments is None) != (document.n_samples is None):
        raise ValueError("it mixes known statistics with those of data")
    if document.moments is None:
        unknown, known = np.full(shape, np.nan), document.known or {}
        rows = (_read_floats(known[name], (1, shape[1])) for name in _KNOWN_STATISTICS)
        data = Statistics(unknown, unknown, *rows)
    else:
        state = np.frombuffer(base64.b64decode(document.moments, validate=True), "<f8")
        data = Summary(
            schema.features,
            document.n_samples or 0,
            Moments(state.reshape(len(FIELDS), *shape)),
            labels,
            None if document.sketches is None else tuple(map(_read_sketches, document.sketches)),
            None if document.unfaded_count is None else _read_floats(document.unfaded_count, shape),
            document.label_counts or {},
        )
    learned = Learned(
        _read_floats(document.center, shape),
        _read_floats(document.scale, shape),
        None if document.fill is None else _read_floats(document.fill, shape),
        None if document.knots is None else _read_knots(document.knots, shape),
    )
    try:
        categories = _CATEGORIES.validate_python(document.categories or {})
    except ValidationError:
        raise ValueError("its categories are not lists of labels") from None
    return FittedScaler(schema, recipe, data, learned, categories)


def _read_recipe(document: _Document) -> Recipe:
    """The options, with the document's powers as estimated ones where the options give none."""
    if not document.options.keys().isdisjoint(NOT_OPTIONS):
        raise ValueError("it has an unknown option")
    features = document.features
    # A document lists this option only if it is on, whatever its default is.
    recipe = Recipe.parse({"formatted_numbers": False} | document.options)
    categorical = tuple(name for name in features if name in (document.categories or ()))
    kept = tuple(document.kept_sketches or ())
    recipe = recipe.model_copy(update={"kept_sketches": kept, "categorical_features": categorical})
    if document.power is None:
        return recipe
    [powers] = _read_floats([document.power], (1, len(features)))
    estimated: dict[str, float] = {}
    for in_force, indices in recipe.feature_sets(features).items():
        if in_force.lacks_power and np.isfinite(powers[indices]).all():
            estimated |= {features[index]: float(powers[index]) for index in indices}
        elif not np.array_equal(
            powers[indices], np.full(len(indices), in_force.power, float), True
        ):
            raise ValueError("its powers do not follow from its options")
    return recipe.model_copy(update={"estimated_powers": estimated or None})


def _read_schema(
    document: _Document, entries: Any, recipe: Recipe, earlier_widths: tuple[int, ...]
) -> Schema:
    """The document's schema. Formats 1 and 2 have none, and tell only the columns' roles."""
    flags = {name: getattr(document, name) for name in _SCHEMA_FLAGS}
    if document.format_version >= 3:
        try:
            columns = _COLUMNS.validate_python(entries)
        except ValidationError:
            raise ValueError("its schema is not a list of columns") from None
        flags["excluded"] = tuple(document.excluded or ())
    else:
        roles: dict[str | None, Role] = {recipe.weight_column: "weight"}
        roles |= dict.fromkeys(recipe.group_columns, "group")
        roles |= dict.fromkeys(document.features, "feature")
        columns = tuple(Column(n, role=roles.get(n, "passthrough")) for n in document.columns)
        # The caller may have excluded any of these, such as a target, so a refit must not add them.
        flags["excluded"] = tuple(name for name in document.columns if name not in roles)
    if extras := document.given(*_SCHEMA_EXTRAS):
        try:
            values = _EXTRAS.validate_python([getattr(document, name) for name in _SCHEMA_EXTRAS])
        except ValidationError:
            raise ValueError(f"its {listed(list(extras))} cannot be read") from None
        flags |= zip(_SCHEMA_EXTRAS, values, strict=True)
    schema = Schema(columns, **flags, earlier_widths=earlier_widths)
    names = tuple(document.columns), tuple(document.features)
    if not document.features or (schema.names, schema.features) != names:
        raise ValueError("its features are not among its columns, in their order")
    return schema


def _read_floats(rows: Any, shape: tuple[int, int]) -> Floats:
    array = np.array(rows, np.float64)
    if array.shape != shape:
        raise ValueError(f"it has an array of shape {list(array.shape)}, not {list(shape)}")
    return array


def _read_sketches(texts: Iterable[str | None]) -> Sketches:
    return tuple(
        None if text is None else Sketch.from_bytes(base64.b64decode(text, validate=True))
        for text in texts
    )


def _read_knots(rows: Sequence[Sequence[Any]], shape: tuple[int, int]) -> NDArray[np.object_]:
    curves = np.array([[k if k is None else _read_curve(**k) for k in row] for row in rows], object)
    if curves.shape != shape:
        raise ValueError(f"its knots have the shape {list(curves.shape)}, not {list(shape)}")
    return curves


def _read_curve(x: Sequence[float], y: Sequence[float]) -> Curve:
    curve = Curve(np.array(x, np.float64), np.array(y, np.float64))
    if curve.x.ndim != 1 or curve.x.shape != curve.y.shape or not len(curve.x):
        raise ValueError("its knots are not pairs of numbers")
    return curve

"""A short way for what serving sends: a few complete rows or records, and no options.

It takes only calls about which the general way would have nothing to say, and hands all others
back. A property test holds the two to the same results.
"""

from collections.abc import Sequence

from zscale.core.steps.apply import Direction, apply
from zscale.engine.inputs.checked import CheckedBatch, Observer
from zscale.engine.scaler.fitted import FittedScaler
from zscale.formats.batch import Result
from zscale.formats.numpy.batch import FLOAT64, ArrayBatch
from zscale.formats.source import InMemorySource, Source

_MOST_CELLS = 2**14  # beyond this the saving is nothing, and a second try would cost


def plain_result(
    fitted: FittedScaler, source: Source, direction: Direction, observer: Observer | None = None
) -> Result | None:
    if not isinstance(source, InMemorySource) or not _is_plain(fitted):
        return None
    batch = source.batch
    if not isinstance(batch, ArrayBatch) or batch.array.ndim != 2:
        return None
    if batch.array.size > _MOST_CELLS or batch.array.dtype.char not in "dO":
        return None
    columns = _columns(fitted.features, batch)
    if columns is None or (numbers := batch.numbers(columns)).kinds is not None:
        return None
    if direction == "backward" and not fitted.parameters.gamma.all():
        return None
    scaled = apply(fitted.chains, direction, numbers.values, None, FLOAT64)
    if not scaled.finite or scaled.far:
        return None
    if observer is not None:
        observer(CheckedBatch(numbers.values, len(numbers.values)))
    names = batch.names or fitted.features
    return Result(batch, names, columns, scaled.values, [FLOAT64] * len(columns))


def _is_plain(fitted: FittedScaler) -> bool:
    """Whether rows need only the steps: no groups, empty features, missing values, mask or axis."""
    recipe = fitted.recipe
    extras = fitted.label_rows or fitted.has_empty_statistics or recipe.missing_values
    return (
        not (extras or fitted.layout.masked or fitted.layout.earlier_widths)
        and recipe.feature_axis is None
    )


def _columns(features: Sequence[str], batch: ArrayBatch) -> Sequence[int] | None:
    if batch.names is None or batch.names == features:
        return range(len(features)) if batch.shape[1] == len(features) else None
    places = dict(zip(batch.names, range(batch.shape[1]), strict=True))
    try:
        return list(map(places.__getitem__, features))
    except KeyError:
        return None

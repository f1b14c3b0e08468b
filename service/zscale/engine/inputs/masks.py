"""The option `mask`, which tells real values from padding."""

import numpy as np
from numpy.typing import NDArray

from zscale.engine.inputs.axes import ArrangedBatch
from zscale.engine.inputs.columns import FeatureColumns
from zscale.engine.inputs.per_sample import PerSampleOption
from zscale.errors import InvalidOption
from zscale.formats.numpy.batch import ArrayBatch


def mask_of_batch(
    mask: PerSampleOption, arranged: ArrangedBatch, columns: FeatureColumns
) -> NDArray[np.bool_]:
    """The mask of a batch's features, which broadcasts against their values."""
    sent, axis, given = arranged.sent_shape, arranged.axis, mask.array.shape
    short = sent if axis is None else sent[:axis] + sent[axis + 1 :]
    skipped = 0 if axis == 0 else 1  # a stream's length is only known at its end
    if axis and len(given) == len(sent) and given[axis] == 1:  # one flag for all features
        given = given[:axis] + given[axis + 1 :]
    if not any(len(given) == len(s) and given[skipped:] == s[skipped:] for s in (sent, short)):
        raise InvalidOption(
            f"'mask' has the shape {list(mask.array.shape)}; expected the data's shape "
            f"{list(sent)}, or that with 1 for the feature axis, or without it, {list(short)}."
        )
    part = mask.take_all() if axis == 0 else mask.take(arranged)
    if axis is not None and part.ndim < len(sent):
        return ArrayBatch(np.expand_dims(part, axis)).arranged(axis).array
    part = ArrayBatch(part).arranged(axis).array
    if columns.positions == range(part.shape[-1]) or len(given) < len(sent):
        return part
    lacking = len(columns.names) - part.shape[-1]  # features that were left out are not padding
    part = np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, lacking)], constant_values=True)
    return part[..., list(columns.positions)]

"""The type of a result, and making sure that the type can hold it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData
from zscale.io.array_batch import FLOAT64
from zscale.io.batch import Batch
from zscale.schema.columns import FeatureColumns
from zscale.schema.samples import Samples
from zscale.steps.apply import Scaled

DType = np.dtype[Any]

_FLOAT32 = np.dtype(np.float32)


def output_types(
    batch: Batch, columns: FeatureColumns, asked: str | None, needs_float64: Sequence[int] = ()
) -> list[DType]:
    """The type that was asked for; else float32 for narrow floats, and float64 for the rest.

    `needs_float64` lists the features whose results float32 could not tell apart.
    """
    positions, width = columns.positions, batch.shape[-1]
    if asked is not None:
        return [np.dtype(asked)] * len(positions)
    if len(columns.names) > width:  # the batch lacks some features
        present = iter(_for_types(batch.dtypes([column for column in positions if column < width])))
        dtypes = [next(present) if column < width else FLOAT64 for column in positions]
    else:
        dtypes = _for_types(batch.dtypes(positions))
    if needs_float64 and columns.all_one_feature:
        return [FLOAT64] * len(dtypes)
    for index in needs_float64:
        dtypes[index] = FLOAT64
    return dtypes


def _for_types(sent_types: list[DType]) -> list[DType]:
    if sent_types and sent_types.count(first := sent_types[0]) == len(sent_types):
        return sent_types if first is FLOAT64 else [_for_type(first)] * len(sent_types)
    return list(map(_for_type, sent_types))


def _for_type(sent_types: DType) -> DType:
    return _FLOAT32 if sent_types.itemsize < 8 and sent_types.kind == "f" else FLOAT64


def working_type(dtypes: list[DType]) -> DType:
    """What the kernel writes: float32 only if that is the final type of every column."""
    return _FLOAT32 if dtypes[0].char == "f" and len(set(dtypes)) == 1 else FLOAT64


@np.errstate(all="ignore")
def fit_to_types(samples: Samples, scaled: Scaled, dtypes: list[DType]) -> NDArray[Any]:
    """The values, rounded for an integer type and with the padding back, if they all fit."""
    values = scaled.values
    if not scaled.finite:
        complaint = f", whose result is beyond what {values.dtype} can hold."
        became_nan = np.isnan(values) & ~np.isnan(samples.values)  # as infinity times 0 does
        lost = np.isinf(values) | became_nan
        samples.refuse(lost, complaint + " Check its unit, gamma and 'dtype'.")
    if dtypes[0].kind in "iu":
        np.rint(values, out=values)
    if samples.valid_mask is not None:
        np.copyto(values, samples.values, where=~samples.valid_mask, casting="unsafe")
    elif dtypes.count(values.dtype) == len(dtypes):
        return values
    checked = (
        values
        if samples.valid_mask is None
        else np.where(samples.valid_mask, values, samples.values)
    )
    for dtype in set(dtypes) - {FLOAT64}:
        has_dtype = [column_type == dtype for column_type in dtypes]
        faulty = _does_not_fit(checked, dtype) & (
            has_dtype[:1] if samples.columns.all_one_feature else has_dtype
        )
        if faulty.any():
            feature = int(np.argmax(faulty)) % faulty.shape[-1]
            raise InvalidData(
                f"{samples.describe(faulty[..., feature], feature)}, which comes back as "
                f"{checked.flat[np.argmax(faulty)]} and so does not fit {dtype}. "
                "Ask for a wider 'dtype'."
            )
    return values


def _does_not_fit(values: NDArray[Any], dtype: DType) -> NDArray[np.bool_]:
    """Where a type cannot hold a value. Missing values fit, and infinity fits any float."""
    if dtype.kind == "f":
        return np.isinf(values.astype(dtype)) & np.isfinite(values)  # type: ignore[no-any-return]
    limits = np.iinfo(dtype)
    outside = (values < float(limits.min)) | (values >= float(limits.max + 1))
    return outside | (np.abs(values - np.rint(values)) > 0)  # type: ignore[no-any-return]

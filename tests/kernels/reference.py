"""The kernel's formulas in plain NumPy, and the layouts in which it must read an array."""

import numpy as np

from zscale.kernels.arrays import Columns

LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "channels first": lambda a: np.moveaxis(np.moveaxis(a, -1, 1).copy(), 1, -1),
    "with gaps": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": lambda a: np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
}
DTYPES = ("f8", "f4", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?")


def random_values(rng, shape, dtype):
    """Values that span an integer type's range, or floats with some gaps and zeros."""
    if (dtype := np.dtype(dtype)).kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind != "f":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    odd = rng.choice([np.nan, 0.0, -0.0], shape)
    return np.where(rng.random(shape) < 0.1, odd, rng.normal(size=shape)).astype(dtype)


def columns_apart(rng, rows):
    """A table with a column of each type in each layout, and the same values as one array."""
    arrays = [
        LAYOUTS[layout](random_values(rng, (rows,), dtype))
        for dtype in DTYPES
        for layout in ("by row", "with gaps", "reversed", "byte-swapped", "unaligned")
    ]
    return Columns(arrays, rows), np.column_stack([array.astype(float) for array in arrays])


def forward(x, fill=None, center=None, scale=None, low=None, high=None, gamma=None, beta=None):
    x = x.astype(np.float64)
    x = x if fill is None else np.where(np.isnan(x), fill, x)
    x = x if center is None else (x - center) / scale
    x = x if low is None else np.minimum(np.maximum(x, low), high)
    x = x if gamma is None else x * gamma
    return x if beta is None else x + beta


def backward(x, center=None, scale=None, gamma=None, beta=None, **_irreversible):
    x = x.astype(np.float64)
    x = x if beta is None else x - beta
    x = x if gamma is None else x / gamma
    return x if center is None else x * scale + center


def deviations(x, mean, inverse_std, low, high, clip):
    """The six sums of `sample_deviations`, over axis 1."""
    x = x.astype(np.float64)
    scores = np.nan_to_num((x - mean) * inverse_std)
    squares = scores.clip(-clip, clip) ** 2
    terms = (x < low) | (x > high), squares, squares**2, scores, scores**2, ~np.isnan(x)
    return np.stack([term.sum(axis=1) for term in terms], axis=1)


def bits(array):
    """The array's bytes, with one pattern for every NaN."""
    return np.where(np.isnan(array), np.nan, array).astype(array.dtype).tobytes()

"""`np.vecdot`, which NumPy has only from 2.0."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _by_matmul(one: NDArray[Any], other: NDArray[Any]) -> Any:
    return (one[..., None, :] @ other[..., :, None])[..., 0, 0][()]


vecdot: Callable[[NDArray[Any], NDArray[Any]], Any] = getattr(np, "vecdot", _by_matmul)

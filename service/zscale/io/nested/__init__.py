"""Numbers inside a column's cells: vectors, and fields of objects or structs.

`batch.FlatBatch` presents them as plain columns, and puts their results back. The
modules `python` and `arrow` do that work for cells of those two kinds, with the same functions.
"""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

MAX_DEPTH = 8  # of objects within objects, and of lists within lists


class Nested(NamedTuple):
    """A vector, or a number in an object."""

    path: tuple[str, ...]  # the column's name, and then the keys that lead to it
    shape: tuple[int, ...] = ()  # empty for one number

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def columns(self) -> tuple[str, ...]:
        """The name of each of its numbers, such as `action[0][1]`, in C order."""
        return _element_names(self.name, self.shape)


class Sighting(NamedTuple):
    """What one batch shows of something nested that may be numbers."""

    nested: Nested
    is_numeric: bool = True  # False for text, and for lists without one shape
    has_floats: bool = True
    is_ragged: bool = False


@lru_cache(maxsize=64)
def _element_names(name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
    subscripts = ([f"[{index}]" for index in range(length)] for length in shape)
    return tuple(name + "".join(parts) for parts in product(*subscripts))

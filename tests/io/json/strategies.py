"""Hypothesis strategies for JSON values."""

import numpy as np
from hypothesis import strategies as st

numbers = st.integers(-(2**65), 2**65) | st.integers(-9, 9) | st.floats()
texts = st.text('ab[{":\\\x00é😀', max_size=4)
values = st.recursive(
    numbers | texts | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@st.composite
def nearly_regular(draw):
    """A regular array of numbers, or one with a single cell, row or plane out of line."""
    shape = draw(st.lists(st.integers(1, 3), min_size=1, max_size=3))
    cells = [draw(st.floats(-1e9, 1e9) | st.integers(-9, 2**63)) for _ in range(np.prod(shape))]
    data = place = np.array(cells, object).reshape(shape).tolist()
    if draw(st.booleans()):
        for _ in range(draw(st.integers(0, len(shape) - 1))):
            place = draw(st.sampled_from(place))
        index = draw(st.integers(0, len(place) - 1))
        place[index] = draw(st.just([place[index]]) | values)
    return data

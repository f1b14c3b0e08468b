"""The options of a request for histograms."""

from typing import Annotated

from pydantic import Field

from zscale.engine.options.base import Options
from zscale.engine.options.types import (
    Name,
    Names,
    Number,
)

_Range = Annotated[list[Number], Field(min_length=2, max_length=2)]


class HistogramOptions(Options):
    features: Names | None = None
    """These features only."""
    group: Name | None = None
    """A group's label. By default, all rows together."""
    bins: Annotated[int, Field(ge=1, le=1000)] = 20
    """How many bins of equal width each feature gets."""
    ranges: dict[str, _Range] | None = None
    """`[low, high]` by feature, in place of its extremes. Values outside are not counted."""
    standardized: bool = False
    """Count the fitted values as a transform gives them back, after the whole recipe."""

"""The options of a drift report."""

from typing import Annotated

from pydantic import Field

from zscale.engine.options.reading import ApplyOptions
from zscale.engine.options.types import (
    Number,
)


class DriftOptions(ApplyOptions):
    threshold: Annotated[Number, Field(ge=0, le=1e6)] = 0.1
    """The smallest change that counts: in standard deviations, or as a fraction."""

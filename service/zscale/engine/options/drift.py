"""The options of a drift report."""

from typing import Annotated

from pydantic import Field

from zscale.engine.options.reading import ApplyOptions
from zscale.engine.options.types import Number

Threshold = Annotated[Number, Field(ge=0, le=1e6)]


class DriftOptions(ApplyOptions):
    threshold: Threshold = 0.1
    """The smallest change that counts: in standard deviations, or as a fraction."""

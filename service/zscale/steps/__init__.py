"""The steps of a transform. `apply` runs them over an array.

They come in this order: a pre-transform, fill, centre and scale or else knots, clip, and gamma
and beta.
"""

from zscale.steps.arithmetic import CenterScale, Clip, Fill, GammaBeta
from zscale.steps.base import Chain, Step
from zscale.steps.knots import Curve, Knots

__all__ = ["CenterScale", "Chain", "Clip", "Curve", "Fill", "GammaBeta", "Knots", "Step"]

"""The steps of a transform, one a file, and `apply`, which runs them over an array.

They come in this order: a pre-transform, fill, centre and scale or else knots, clip, and gamma
and beta.
"""

from zscale.core.steps.base import Chain, Step
from zscale.core.steps.center_scale import CenterScale
from zscale.core.steps.clip import Clip
from zscale.core.steps.fill import Fill
from zscale.core.steps.gamma_beta import GammaBeta
from zscale.core.steps.knots import Curve, Knots

__all__ = ["CenterScale", "Chain", "Clip", "Curve", "Fill", "GammaBeta", "Knots", "Step"]

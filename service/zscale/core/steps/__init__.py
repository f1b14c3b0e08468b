"""The steps of a transform, one a file, and `apply`, which runs them over an array."""

from zscale.core.steps.base import Chain, Step
from zscale.core.steps.center_scale import CenterScale
from zscale.core.steps.clip import Clip
from zscale.core.steps.gamma_beta import GammaBeta

__all__ = ["CenterScale", "Chain", "Clip", "GammaBeta", "Step"]

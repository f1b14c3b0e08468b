"""Pre-transforms: steps that reshape a skewed feature before anything is measured."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from zscale.core.steps.pre_transforms.asinh import Asinh
from zscale.core.steps.pre_transforms.base import PreTransform
from zscale.core.steps.pre_transforms.box_cox import BoxCox
from zscale.core.steps.pre_transforms.log import Log, Log1p
from zscale.core.steps.pre_transforms.sqrt import Sqrt
from zscale.core.steps.pre_transforms.yeo_johnson import YeoJohnson

__all__ = [
    "PRE_TRANSFORMS",
    "Asinh",
    "BoxCox",
    "Log",
    "Log1p",
    "PreTransform",
    "PreTransformName",
    "Sqrt",
    "YeoJohnson",
]

PRE_TRANSFORMS: Mapping[str, type[PreTransform]] = {
    step.name: step for step in (Log, Log1p, Sqrt, Asinh, BoxCox, YeoJohnson)
}

if TYPE_CHECKING:
    PreTransformName = str
else:
    PreTransformName = Literal[tuple(PRE_TRANSFORMS)]

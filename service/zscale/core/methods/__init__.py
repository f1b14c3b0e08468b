"""The methods: each makes a scaler's main step from a summary. A method is a file and a line."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from zscale.core.methods import (
    maxabs,
    minmax,
    percentile,
    quantile_normal,
    quantile_uniform,
    robust,
    standard,
)
from zscale.core.methods.base import Method

_LINEAR = ("with_mean", "with_std")

METHODS: Mapping[str, Method] = {
    "standard": Method(standard.make_step, options=(*_LINEAR, "eps")),
    "robust": Method(robust.make_step, options=(*_LINEAR, "quantile_range"), sketch=True),
    "minmax": Method(minmax.make_step, options=_LINEAR),
    "maxabs": Method(maxabs.make_step, options=_LINEAR),
    "percentile": Method(percentile.make_step, options=(*_LINEAR, "quantile_range"), sketch=True),
    "quantile_uniform": Method(quantile_uniform.make_step, sketch=True),
    "quantile_normal": Method(quantile_normal.make_step, sketch=True),
}

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[tuple(METHODS)]

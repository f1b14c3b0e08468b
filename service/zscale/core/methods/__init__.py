"""The methods: each makes a scaler's main step from a summary. A method is a file and a line."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from zscale.core.methods import maxabs, minmax, robust, standard
from zscale.core.methods.base import Method

METHODS: Mapping[str, Method] = {
    "standard": Method(standard.make_step, options=("eps", "with_mean", "with_std")),
    "robust": Method(robust.make_step, ("quantile_range", "with_mean", "with_std"), sketch=True),
    "minmax": Method(minmax.make_step, options=("with_mean", "with_std")),
    "maxabs": Method(maxabs.make_step, options=("with_mean", "with_std")),
}

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[tuple(METHODS)]

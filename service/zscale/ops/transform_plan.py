"""What a transform or inverse works out before it sees data, and a cache of those plans."""

import pickle
import threading
from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from zscale.errors import InvalidOption
from zscale.limits import MIB
from zscale.ops.encoding import Decoder, Encoder
from zscale.ops.scaler_input import ScalerInput
from zscale.options import InverseOptions, TransformOptions
from zscale.scaler import gamma_beta
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.parameters import Parameters
from zscale.scaler.pre_transform import pre_transform_chains
from zscale.schema.missing_values import lists_nothing
from zscale.schema.names import flagged
from zscale.schema.nested import expand_options
from zscale.steps.apply import Direction, Program, apply

Options = TransformOptions | InverseOptions

_ARRAYS = 16  # that parameters and steps of a plan's own have, at most
_BYTES_PER_LABEL = 120
_BYTES_PER_CHAIN = 2000  # in the program


class TransformPlan:
    """The steps, and the way to read data for them. Calls on any thread may share one.

    It refers to neither the scaler nor the options, so a cache keeps neither alive.
    """

    def __init__(self, fitted: FittedScaler, options: Options) -> None:
        """Raises `InvalidOption` for options that do not fit the scaler."""
        is_forward = isinstance(options, TransformOptions)
        self.direction: Direction = "forward" if is_forward else "backward"
        options = gamma_beta.with_stored_labels(options, fitted.label_rows)
        options = expand_options(options, fitted.schema.nested, fitted.features)
        rows = _label_rows(fitted, options)
        self.input = ScalerInput(fitted, options, rows, in_data_units=is_forward)
        self.parameters = parameters = _parameters(fitted, options, self.input, rows)
        is_stored = parameters is fitted.parameters
        self.chains = fitted.chains if is_stored else parameters.chains()
        self.program = Program(self.chains, self.direction, len(self.input.features))
        # The option, if any, that gives gamma or beta by position.
        self.listed = None if options.features or options.scale_as else gamma_beta.has_list(options)
        self.missing_values = getattr(options, "missing_values", None)
        self.needs_float64 = list[int]()
        self.encoder, self.decoder = None, None
        if isinstance(options, TransformOptions) and self.input.outputs:
            self.encoder = Encoder(fitted, self.input, options)
        if getattr(options, "unseen_category", None) == "other" and not fitted.categories:
            raise InvalidOption("'unseen_category' only applies to categorical features.")
        if isinstance(options, InverseOptions):
            _check_invertible(parameters, self.input)
            self.decoder = Decoder(fitted, self.input) if self.input.expands else None
            if not options.spread:
                self.needs_float64 = _unresolved_in_float32(fitted, self.input)
        elif not lists_nothing(options.missing_values):
            raise InvalidOption(
                "A transform takes only empty lists as 'missing_values', to say that values are "
                "real. To read a value as missing, make a version with 'from_version'."
            )
        self.nbytes = self.input.nbytes + _BYTES_PER_CHAIN * len(self.chains)
        if not is_stored:
            largest = max(parameters.gamma.nbytes, parameters.beta.nbytes, fitted.center.nbytes)
            self.nbytes += _ARRAYS * largest + _BYTES_PER_LABEL * len(rows)


def _label_rows(fitted: FittedScaler, options: Options) -> Mapping[str, int]:
    if fitted.labels or not options.given(*gamma_beta.OPTIONS):
        return fitted.label_rows
    labels = {**fitted.label_rows, **(options.group_gamma or {})}
    return {label: row for row, label in enumerate(labels | (options.group_beta or {}), 1)}


def _parameters(
    fitted: FittedScaler, options: Options, data: ScalerInput, rows: Mapping[str, int]
) -> Parameters:
    """The scaler's parameters, with what the call's options change."""
    parameters = fitted.parameters
    if data.indices is not None:
        parameters = parameters.select(data.indices)
    if fitted.has_empty_statistics and data.pools_unseen:
        parameters = parameters.with_empty_groups_pooled()
    if isinstance(options, TransformOptions) and options.clip is not None:
        parameters = parameters.with_clip(options.clip or None)
    if options.given(*gamma_beta.OPTIONS):
        stored = {name: data.in_use(fitted.stored_table(name, rows)) for name in gamma_beta.NEUTRAL}
        numeric = tuple(dict.fromkeys(fitted.recipe.numeric(data.features)))
        all_numeric = fitted.recipe.numeric(fitted.features)
        gamma, beta = (
            gamma_beta.table(name, options, table, data.features, numeric, rows, all_numeric)
            for name, table in stored.items()
        )
        parameters = replace(parameters, gamma=gamma, beta=beta)
    if isinstance(options, InverseOptions) and options.spread:
        if not parameters.is_linear.all():
            names = flagged(data.features, ~parameters.is_linear)
            raise InvalidOption(
                f"'spread' needs a linear transform, and that of {names} is not. Invert the "
                "two ends of an interval instead, or choose other 'features'."
            )
        parameters = parameters.for_spreads()
    return parameters


@np.errstate(all="ignore")
def _unresolved_in_float32(fitted: FittedScaler, data: ScalerInput) -> list[int]:
    """The features for which float32 cannot resolve a thousandth of the scale at the centre."""
    is_linear, statistics = ~fitted.parameters.has_knots, fitted.group_statistics
    center = np.where(is_linear, fitted.center, statistics.mean)
    ends = np.array([center, center + np.where(is_linear, fitted.scale, statistics.std) / 1000])
    if chains := pre_transform_chains(fitted.recipe, fitted.features):
        ends = apply(chains, "backward", ends, None, ends.dtype).values
    is_coarse = np.spacing(np.abs(ends[0]).astype(np.float32)) > np.abs(ends[1] - ends[0])
    return np.flatnonzero(data.in_use(is_coarse).any(axis=0)).tolist()


def _check_invertible(parameters: Parameters, data: ScalerInput) -> None:
    if not parameters.gamma.all():
        names = flagged(data.features, ~parameters.gamma.all(axis=0))
        raise InvalidOption(
            f"gamma is 0 for {names}, which maps every value to beta, so there is no "
            "inverse. Leave the feature out with 'features'."
        )


# A plan depends on whether these are given, and each call reads its own.
_PER_SAMPLE = frozenset({"mask", "groups"})
_PLANNED = frozenset({*TransformOptions.model_fields, *InverseOptions.model_fields}).difference(
    ("index", "warnings")
)

_UNPICKLED = 16  # how many times larger than their pickle options may be in memory

_Key = tuple[type[Options], bytes]


class PlanCache:
    """Plans by scaler and options. They go with their scaler, or all at once when it is full."""

    def __init__(self, max_bytes: int) -> None:
        self._plans: WeakKeyDictionary[FittedScaler, dict[_Key, TransformPlan]]
        self._plans, self._lock = WeakKeyDictionary(), threading.Lock()
        self._max_bytes, self._added_bytes = max_bytes, 0

    def plan_for(self, fitted: FittedScaler, options: Options) -> TransformPlan:
        key = type(options), _as_bytes(options)
        if (known := self._plans.get(fitted)) and (plan := known.get(key)):
            return plan
        plan = TransformPlan(fitted, options)
        size = plan.nbytes + _UNPICKLED * len(key[1])
        if size <= self._max_bytes // 4:
            with self._lock:
                if self._added_bytes + size > self._max_bytes:
                    self._plans, self._added_bytes = WeakKeyDictionary(), 0
                self._plans.setdefault(fitted, {})[key] = plan
                self._added_bytes += size
        return plan


def _as_bytes(options: Options) -> bytes:
    """The options that a plan depends on. Unlike `==`, a pickle tells True from 1."""
    given = options.model_fields_set
    if given.isdisjoint(_PLANNED):
        return b""
    names = sorted(given & _PLANNED)
    return pickle.dumps([(n, n in _PER_SAMPLE or getattr(options, n)) for n in names])


plan_for = PlanCache(32 * MIB).plan_for

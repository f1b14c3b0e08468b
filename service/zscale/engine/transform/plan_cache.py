"""Keeps the plans of recent calls, since for a few rows planning costs more than the work."""

import pickle
import threading
from weakref import WeakKeyDictionary

from zscale.engine.options import InverseOptions, TransformOptions
from zscale.engine.scaler.fitted import FittedScaler
from zscale.engine.transform.plan import Options, TransformPlan
from zscale.limits import MIB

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

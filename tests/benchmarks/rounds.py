"""Paired, interleaved rounds: whatever slows the machine for a while slows all sides alike."""

import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Plan:
    quick: bool
    rounds: int
    release: Path | None = None  # the virtual environment of an earlier release

    @property
    def load_seconds(self):
        return 1 if self.quick else 2

    def size(self, full):
        return full // 50 if self.quick else full

    def describe(self):
        method = (
            f"Figures are medians of {self.rounds} interleaved rounds, and a ratio is the median "
            "of each round's own ratio."
        )
        caveat = "\n\n**A quick run: the sizes are too small to judge any target.**"
        return method + caveat * self.quick


class Results(dict):
    """Each side's figures, one a round."""

    def median(self, name):
        return median(self[name])

    def ratio(self, over, under):
        return median(a / b for a, b in zip(self[over], self[under], strict=True))


def interleave(sides, rounds, *, warm_up=True):
    """`sides` maps a name to a function that measures once. Each round starts one side later."""
    names = list(sides)
    if warm_up:
        for measure in sides.values():
            measure()
    results = Results({name: [] for name in names})
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(sides[name]())
    return results


def timed(work, *arguments, **keywords):
    """A function that does the work and returns the seconds that it took."""

    def measure():
        start = time.perf_counter()
        work(*arguments, **keywords)
        return time.perf_counter() - start

    return measure


def cpu_timed(work, *arguments, calls=1, **keywords):
    """As `timed`, but the mean processor time of some calls, which leaves other programs out."""

    def measure():
        start = time.process_time()
        for _ in range(calls):
            work(*arguments, **keywords)
        return (time.process_time() - start) / calls

    return measure

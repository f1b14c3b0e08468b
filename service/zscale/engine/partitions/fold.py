"""How a version's partitions become one summary."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import reduce
from typing import Self

from zscale.core.summary.summary import Summary
from zscale.engine.options import Recipe
from zscale.engine.options.publishing import PublishOptions
from zscale.errors import Conflict, InvalidOption


@dataclass(frozen=True, slots=True)
class FoldOptions:
    """Which partitions a version keeps, and how much each of them weighs."""

    window: int | None = None
    half_life: float | None = None

    @property
    def decay(self) -> float:
        """What a partition's weight is multiplied by for each later one."""
        return 1.0 if self.half_life is None else float(0.5 ** (1 / self.half_life))

    @property
    def depends_on_order(self) -> bool:
        """Whether the order of the partitions' names decides the statistics."""
        return self.window is not None or self.half_life is not None

    def as_options(self) -> dict[str, float]:
        """Those that are set."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def changed_by(self, options: PublishOptions) -> Self:
        """These options, with those that a request gives. `false` turns one off."""
        given = options.given("window", "half_life")
        return replace(self, **{name: value or None for name, value in given.items()})

    def check_kept_by(self, options: PublishOptions) -> None:
        """Raise `Conflict` if an append asks for other options than these."""
        asked = self.changed_by(options)
        for name in ("window", "half_life"):
            own, given = getattr(self, name), getattr(asked, name)
            if own != given:
                raise Conflict(
                    f"The option {name!r} is {given or 'false'}, but the latest version has "
                    f"{own or 'none'}. Leave it out, or change it first with 'from_version'."
                )

    def check_recipe(self, recipe: Recipe) -> None:
        """Refuse a decay together with what needs each value to count once."""
        if self.half_life is None:
            return
        if recipe.quantiles:
            raise InvalidOption(
                "'half_life' weights the partitions, and a quantile sketch cannot take weights. "
                "Use 'window' instead, or use neither 'quantiles', nor a 'method' or 'fill' that "
                "needs a median or other quantiles."
            )
        if recipe.ddof:
            raise InvalidOption(
                "'half_life' weights the partitions, so there is no number of values from which "
                "'ddof' could take 1. Use ddof=0, or 'window' instead."
            )

    def fold(self, summaries: Iterable[Summary]) -> Summary:
        """The summary of one or more partitions, which come first to last.

        It goes strictly from left to right. So the fold of all but the last partition may stand
        in for those partitions, and the result has the same bits.
        """
        factor = self.decay
        return reduce(lambda total, later: total.faded_and_added(factor, later), summaries)

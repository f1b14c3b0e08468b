"""Columns that an append brings, and that the fitted table did not have."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from zscale.errors import Notice, listed
from zscale.limits import Limits
from zscale.ops.fit.plan import FitPlan
from zscale.options import FitOptions
from zscale.scaler import gamma_beta
from zscale.schema.axes import ArrangedBatch
from zscale.schema.columns import column_names
from zscale.schema.infer import ColumnTypes
from zscale.schema.names import match_names
from zscale.schema.reader import Reader

_SHOWN = 8  # columns in one warning
UNREAD_REMEDY = (
    "A new column also needs new_features='add', and a stored option is set first with "
    "'from_version'. Naming the column in 'exclude' silences this."
)


class NewColumns:
    """Watches the batches go by, and then tells which of their new columns hold numbers."""

    def __init__(self, plan: FitPlan, options: FitOptions, reader: Reader, limits: Limits) -> None:
        """`reader` is the one that reads the fitted features."""
        self._reader, self._limits = reader, limits
        self._fitted_columns, self._given_names = plan.schema.columns, options.columns
        self._ruled_out = [*(options.exclude or ()), *options.group_columns]
        self._ruled_out += filter(None, [options.weight_column])
        self._wanted = options.features  # if given, it rules out all that it does not name
        self._types: dict[str, ColumnTypes] = {}

    def watch(self, batches: Iterable[ArrangedBatch]) -> Iterator[ArrangedBatch]:
        names: Sequence[str] = ()
        new: Sequence[str] = ()
        for arranged in batches:
            if (own := column_names(arranged.batch, self._given_names) or ()) != names:
                names, new = own, self._among(own, arranged)
            for name in new:
                self._count(name, arranged)
            yield arranged

    def numeric(self) -> list[str]:
        """Those that a first fit would have made features, in the order of their coming."""
        types = self._types.items()
        return [name for name, own in types if own.has_numbers[0] and own.numeric_columns()[0]]

    def to_add(self) -> list[str]:
        """Those that hold numbers; or, as in a first fit, all that the call's `features` names."""
        return self.numeric() if self._wanted is None else list(self._types)

    def unread_notices(self) -> list[Notice]:
        """A first fit's warnings about those whose numbers it cannot read as they are."""
        numeric = set(self.numeric())
        messages: dict[str, list[str]] = {}
        for name, own in self._types.items():
            for notice in () if name in numeric else own.numeric_columns()[1]:
                messages.setdefault(notice.code, []).append(notice.message)
        return [
            Notice(code, " ".join([*own[:_SHOWN], UNREAD_REMEDY])) for code, own in messages.items()
        ]

    def _among(self, names: Sequence[str], arranged: ArrangedBatch) -> list[str]:
        fitted = self._fitted_columns
        known = {*match_names(fitted, names), *match_names(self._ruled_out, names, fitted)}
        known |= arranged.batch.index_columns
        wanted = range(len(names)) if self._wanted is None else match_names(self._wanted, names)
        new = {*wanted} - known
        earlier = [*self._types]  # another file may spell the same column loosely
        spelled = dict(zip(match_names(earlier, names, fitted), earlier, strict=True))
        return [spelled.get(index, name) for index, name in enumerate(names) if index in new]

    def _count(self, name: str, arranged: ArrangedBatch) -> None:
        if name not in self._types:
            self._types[name] = ColumnTypes([name])
            width = len(self._fitted_columns) + len(self._types)
            self._limits.check("max_features", width, "The number of columns")
        reader = replace(self._reader, features=[name], mask=None, groups=None, weights=None)
        for samples in reader.read([arranged], self._limits):
            self._types[name].add(samples)


def ignored_notices(names: Sequence[str]) -> list[Notice]:
    """The warning about new columns that were left out, if there are any."""
    message = (
        f"Ignored, as the first fit did not have it: {listed(names)}. Pass new_features='add' to "
        "make it a feature, or name it in 'exclude'."
    )
    return [Notice("new_column", message)] if names else []


def with_new_features(plan: FitPlan, names: Sequence[str]) -> FitPlan:
    """The plan with these columns as its last features."""
    schema, recipe, grouped = plan

    def lengthened(given: Any, neutral: float) -> Any:
        if isinstance(given, dict):
            return {label: lengthened(own, neutral) for label, own in given.items()}
        return [*given, *[neutral] * len(names)] if isinstance(given, list) else given

    changed = {
        option: lengthened(getattr(recipe, option), neutral)
        for parameter, neutral in gamma_beta.NEUTRAL.items()
        for option in (parameter, f"group_{parameter}")
    }
    widths = {*schema.earlier_widths, len(schema.features), len(schema.columns)}
    schema = replace(
        schema,
        features=(*schema.features, *names),
        columns=(*schema.columns, *names),
        earlier_widths=tuple(sorted(widths)),
    )
    return FitPlan(schema, recipe.model_copy(update=changed), grouped)

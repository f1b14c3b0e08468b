"""Categorical features as the exports apply them: a table from each label to a number."""

import math
from dataclasses import dataclass
from typing import Any, Self

from zscale.errors import InvalidOption, listed, quoted
from zscale.export.labels import LabelColumn
from zscale.io.label_columns import TypedLabels
from zscale.io.labels import label_text
from zscale.scaler.fitted import FittedScaler


@dataclass(frozen=True)
class Encoding:
    """One categorical feature. Its numbers are shares for `frequency`, and otherwise codes."""

    column: LabelColumn
    missing: LabelColumn  # the same column, with the labels that `missing_values` lists
    numbers: tuple[float, ...]  # for each label of `column`
    if_missing: float  # NaN without a fill
    if_unseen: float  # NaN if the service refuses an unseen label
    is_one_hot: bool
    outputs: tuple[str, ...]  # without the missing indicator
    labels: tuple[str, ...]  # by code. The rare labels' shared category has none.

    @classmethod
    def of(cls, fitted: FittedScaler, name: str) -> Self:
        in_force, categories = fitted.recipe.of_feature(name), fitted.categories[name]
        assert in_force.encoding is not None
        missing = dict.fromkeys(
            filter(None, map(label_text, fitted.recipe.missing_values_of(name)))
        )
        codes = {label: code for label, code in categories.codes.items() if label not in missing}
        numbers = categories.shares or range(len(categories.names))
        if in_force.encoding.unseen_category == "error":
            if_unseen = math.nan
        elif categories.other is not None:
            if_unseen = numbers[categories.other]
        else:
            if_unseen = -1 if categories.shares is None else 0
        outputs, schema = fitted.expansions[name], fitted.schema
        return cls(
            LabelColumn(name, schema.label_type(name), tuple(codes), schema.source is None),
            LabelColumn(name, "text", tuple(missing)),
            tuple(numbers[code] for code in codes.values()),
            math.nan if categories.fill is None else numbers[categories.fill],
            if_unseen,
            in_force.encoding.categorical == "one_hot",
            outputs[:-1] if in_force.missing_indicator else outputs,
            categories.labels,
        )

    @property
    def name(self) -> str:
        return self.column.name

    def typed_labels(self) -> list[Any]:
        """`labels` in the type that an inverse restores."""
        return TypedLabels(self.labels, self.column.type, is_category=False).values


def encodings(fitted: FittedScaler, *, inverse: bool) -> list[Encoding]:
    """Those of all categorical features. Raises if the inverse is asked for and one has none."""
    found = [Encoding.of(fitted, name) for name in fitted.features if name in fitted.categories]
    for name in (each.name for each in found if inverse):
        categories = fitted.categories[name]
        if categories.shares is not None or not categories.names:
            reason = "is encoded by 'frequency'" if categories.names else "had no labels"
            raise InvalidOption(
                f"{quoted(name)} {reason}, so it has no inverse. Leave the feature out with "
                "derive(exclude=...)."
            )
    return found


def check_one_output_each(fitted: FittedScaler, target: str) -> None:
    """Refuse categories and missing indicators, for a target that maps numbers one to one."""
    if fitted.categories:
        raise InvalidOption(
            f"{target} takes only numbers, but {listed(list(fitted.categories))} is categorical. "
            "Keep the numeric features with derive(features=...), or export to ONNX or SQL."
        )
    if fitted.expansions:
        raise InvalidOption(
            f"{target} cannot add the missing indicator of {listed(list(fitted.expansions))}. "
            "Turn 'missing_indicator' off with derive, or export to ONNX or SQL."
        )

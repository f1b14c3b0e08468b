"""A categorical feature's ordered categories, and the result columns that each feature produces."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from zscale.errors import InvalidData, InvalidOption, listed, quoted
from zscale.io.labels import number_in_label
from zscale.options import Recipe
from zscale.options.recipe import CategoryRecipe
from zscale.schema.categories import check_label_count
from zscale.schema.schema import Column, Schema

OTHER = "(other)"  # the category that rare labels share


@dataclass(frozen=True)
class Categories:
    """What a scaler has learned about one categorical feature. A document stores it."""

    labels: tuple[str, ...]  # those with a category of their own; the index is the code
    rare: tuple[str, ...] = ()  # those that share `OTHER`, whose code comes last
    shares: tuple[float, ...] | None = None  # of each category; only for `frequency`
    fill: int | None = None  # the code that a missing label gets

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each category, by its code."""
        return (*self.labels, OTHER) if self.rare else self.labels

    @property
    def other(self) -> int | None:
        """The code of `OTHER`, if there is that category."""
        return len(self.labels) if self.rare else None

    @cached_property
    def codes(self) -> Mapping[str, int]:
        """The code of every label that is not unseen."""
        codes = {label: code for code, label in enumerate(self.labels)}
        return codes | dict.fromkeys(self.rare, len(self.labels))


def sorted_labels(labels: Collection[str]) -> list[str]:
    """Labels by value if they are all numbers, and otherwise by code point."""
    ordered = sorted(labels)
    if all(number_in_label(label) is not None for label in ordered):
        ordered.sort(key=lambda label: number_in_label(label) or 0)
    return ordered


def learn_categories(name: str, recipe: CategoryRecipe, counts: Mapping[str, float]) -> Categories:
    """The categories of a feature whose labels have these counts."""
    check_label_count(name, len(counts))
    check_listed(name, recipe, counts)
    fill_label = None if recipe.fill in (None, "mean", "median") else recipe.fill
    ordered = recipe.categories or sorted_labels({*counts, *filter(None, [fill_label])})
    minimum = recipe.min_category_count or 0
    rare = {label for label in ordered if counts.get(label, 0) < minimum and label != fill_label}
    if rare and OTHER in ordered:  # as in data whose rare labels were merged before
        rare.add(OTHER)
    categories = Categories(
        tuple(label for label in ordered if label not in rare),
        tuple(label for label in ordered if label in rare),
    )
    if recipe.fill is not None and ordered:
        most_frequent = max(ordered, key=lambda label: counts.get(label, 0))
        categories = replace(categories, fill=categories.codes[fill_label or most_frequent])
    if recipe.categorical == "frequency":
        totals = [counts.get(label, 0) for label in categories.labels]
        totals += [math.fsum(counts.get(label, 0) for label in rare)] if rare else []
        total = math.fsum(counts.values()) or 1
        categories = replace(categories, shares=tuple(count / total for count in totals))
    return categories


def check_listed(name: str, recipe: CategoryRecipe, labels: Collection[str]) -> None:
    """Refuse a fitted label, or a fill, that the option `categories` does not list."""
    if recipe.categories is None:
        return
    if unlisted := sorted_labels({*labels}.difference(recipe.categories)):
        raise InvalidData(
            f"Column {quoted(name)} has the label {listed(unlisted)}, but its 'categories' are "
            f"{listed(recipe.categories)}. Add the label there, or to 'missing_values'."
        )
    if recipe.fill not in (None, "mean", "median", *recipe.categories):
        raise InvalidOption(
            f"The 'fill' of {quoted(name)} is {quoted(recipe.fill)}, but its 'categories' are "
            f"{listed(recipe.categories)}. Choose one of those, or add it there."
        )


def indicator_name(feature: str) -> str:
    return f"{feature}_missing"


def output_names(
    name: str, recipe: Recipe, categories: Mapping[str, Categories], alias: str | None = None
) -> tuple[str, ...]:
    """The result columns of one feature, in order. `alias` is a column that is scaled as it."""
    in_force, stem = recipe.of_feature(name), alias or name
    names: Sequence[str] = (stem,)
    if in_force.encoding is not None and in_force.encoding.categorical == "one_hot":
        names = [f"{stem}={label}" for label in categories[name].names]
    return (*names, indicator_name(stem)) if in_force.missing_indicator else tuple(names)


def check_no_collision(outputs: Mapping[str, Sequence[str]], columns: Iterable[str]) -> None:
    """Refuse an output that has the name of a column, or of another feature's output."""
    owners = {name: name for name in columns}
    for feature, names in outputs.items():
        for name in names:
            if (owner := owners.setdefault(name, feature)) != feature:
                other = "a column" if owner == name else f"an output of {quoted(owner)}"
                raise InvalidData(
                    f"The feature {quoted(feature)} has the output {quoted(name)}, which is also "
                    f"the name of {other}. Rename one of the columns."
                )


def answer_schema(schema: Schema, outputs: Mapping[str, Sequence[str]]) -> Schema:
    """The schema of a transform's answer, in which each feature has become its outputs."""
    columns: list[Column] = []
    for column in schema.columns:
        names = outputs.get(column.name)
        columns += [column] if names is None else [Column(name, "float") for name in names]
    return replace(schema, columns=tuple(columns), earlier_widths=())

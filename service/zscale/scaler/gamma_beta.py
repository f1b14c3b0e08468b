"""Gamma and beta: from the forms that callers give, to a value for each group and feature."""

from collections.abc import Collection, Container, Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from zscale.errors import InvalidOption, listed
from zscale.io.labels import LabelIndex
from zscale.options import GammaBetaOptions, Recipe
from zscale.schema.names import find_names
from zscale.stats.moments import Floats

Parameter = Literal["gamma", "beta"]
Given = float | list[float] | dict[str, float]
_Options = TypeVar("_Options", bound=GammaBetaOptions)

NEUTRAL: Mapping[Parameter, float] = {"gamma": 1.0, "beta": 0.0}
OPTIONS = ("gamma", "beta", "group_gamma", "group_beta")


def overlay(
    option: str, given: Given, below: Floats, features: Sequence[str], fitted: Sequence[str] = ()
) -> Floats:
    """`given` for each of the features, on top of `below`, whose last axis has them too.

    An object may also name those of the `fitted` features that are not in use.
    """
    result = below.copy()
    if isinstance(given, dict) and len(fitted) > len(features):
        indices = find_names(option, list(given), fitted, "fitted features")
        named = dict(zip((fitted[index] for index in indices), given.values(), strict=True))
        given = {name: named[name] for name in features if name in named}
    if isinstance(given, dict):
        indices = find_names(option, list(given), features, "features in use")
        result[..., indices] = list(given.values())
    elif isinstance(given, list) and len(given) != len(features):
        raise InvalidOption(
            f"{option!r} has {len(given)} values; expected one number, or {len(features)} for "
            f"the features {listed(features)}."
        )
    else:
        result[...] = given
    return result


def by_group(options: GammaBetaOptions, parameter: Parameter) -> Mapping[str, Given]:
    return getattr(options, f"group_{parameter}") or {}


def has_list(options: GammaBetaOptions) -> str | None:
    """An option that gives values by position, and so depends on the order of the features."""
    for parameter in NEUTRAL:
        if isinstance(getattr(options, parameter), list):
            return parameter
        if any(isinstance(given, list) for given in by_group(options, parameter).values()):
            return f"group_{parameter}"
    return None


def by_name(given: Any, features: Sequence[str]) -> Any:
    """Any of the four options, with objects in place of its lists."""
    if isinstance(given, dict):
        return {key: by_name(value, features) for key, value in given.items()}
    is_complete_list = isinstance(given, list) and len(given) == len(features)
    return dict(zip(features, given, strict=True)) if is_complete_list else given


def to_store(
    options: GammaBetaOptions,
    stored: GammaBetaOptions,
    features: Sequence[str],
    order: Sequence[str],
) -> dict[str, Any]:
    """The four options as a recipe keeps them: a number, or a list in the features' order.

    What the call leaves out stays as `stored` has it. Its lists are in `order`.
    """

    def complete(option: str, given: Given, below: Given) -> Given:
        if isinstance(given, float):
            return given
        values = np.broadcast_to(np.array(below), len(features))
        if isinstance(given, list):
            given = dict(zip(order, overlay(option, given, values, order).tolist(), strict=True))
        return overlay(option, given, values, features).tolist()  # type: ignore[no-any-return]

    kept: dict[str, Any] = {}
    for parameter in NEUTRAL:
        shared, groups = getattr(stored, parameter), dict(by_group(stored, parameter))
        for given in options.given(parameter).values():
            shared = complete(parameter, given, shared)
            groups = {
                label: complete(parameter, given, of_group) for label, of_group in groups.items()
            }
            groups = groups if isinstance(given, dict) else {}
        for label, given in by_group(options, parameter).items():
            groups[label] = complete(f"group_{parameter}", given, groups.get(label, shared))
        kept |= {parameter: shared, f"group_{parameter}": dict(sorted(groups.items())) or None}
    return kept


def with_stored_labels(options: _Options, labels: Collection[str]) -> _Options:
    """The options with each label of `group_gamma` and `group_beta` spelled as it is stored."""
    if not (options.group_gamma or options.group_beta):
        return options
    index = LabelIndex(labels, were_numbers=lambda _: False)
    return options.model_copy(
        update={
            option: {index.resolve(label): value for label, value in by_label.items()}
            for option, by_label in options.given("group_gamma", "group_beta").items()
        }
    )


def check_labels(options: GammaBetaOptions, fitted: Collection[str]) -> None:
    """Refuse a gamma or beta for a group that was not fitted. Without groups, any label will do."""
    for parameter in NEUTRAL:
        groups = by_group(options, parameter)
        if fitted and groups and (unknown := sorted(groups.keys() - fitted)):
            raise InvalidOption(
                f"'group_{parameter}' has the unknown group {listed(unknown)}; "
                f"the fitted groups are {listed(list(fitted))}."
            )


def for_labels(recipe: Recipe, labels: Container[str]) -> Recipe:
    """The recipe without the gammas and betas of other groups, such as those that left a window."""
    changed = {
        f"group_{parameter}": {
            label: of_group for label, of_group in groups.items() if label in labels
        }
        or None
        for parameter in NEUTRAL
        if (groups := by_group(recipe, parameter))
    }
    return recipe.model_copy(update=changed) if changed else recipe


def table(
    parameter: Parameter,
    options: GammaBetaOptions,
    below: Floats,
    features: Sequence[str],
    numeric: Sequence[str],
    rows: Mapping[str, int],
    fitted: Sequence[str] = (),
) -> Floats:
    """What `options` gives, on top of `below`. It gets a row for each group if groups differ.

    `below` has a column for each of `features`, and only those in `numeric` are changed. A feature
    may be there several times, for several columns that are scaled as it.
    """
    if numeric != features:
        column_of = {name: column for column, name in enumerate(features)}
        narrow = below[:, [column_of[name] for name in numeric]]
        narrow = table(parameter, options, narrow, numeric, numeric, rows, fitted)
        index_of = {name: index for index, name in enumerate(numeric)}
        columns = [column for column, name in enumerate(features) if name in index_of]
        below = np.broadcast_to(below, (len(narrow), len(features))).copy()
        below[:, columns] = narrow[:, [index_of[features[column]] for column in columns]]
        return below
    for value in options.given(parameter).values():
        below = overlay(parameter, value, below, features, fitted)
    if groups := by_group(options, parameter):
        option = f"group_{parameter}"
        check_labels(options, rows)
        below = np.broadcast_to(below, (1 + len(rows), len(features))).copy()
        for label, value in groups.items():
            below[rows[label]] = overlay(option, value, below[rows[label]], features, fitted)
    return below

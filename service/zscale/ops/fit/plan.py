"""Plans a fit from its options and first rows: which columns to measure, and how."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Any, Self

import numpy as np

from zscale.errors import Conflict, InvalidData, InvalidOption, listed
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch
from zscale.io.nested.batch import FlatBatch
from zscale.io.source import ReadHints, Source
from zscale.limits import Limits
from zscale.ops.fit.categories import categorical_in_first_rows
from zscale.options import FitOptions, Recipe
from zscale.options.types import as_names
from zscale.scaler import gamma_beta, recipes
from zscale.scaler.fitted import FittedScaler
from zscale.schema import align
from zscale.schema.axes import ArrangedBatch, FeatureAxis, arrange_all, feature_axis
from zscale.schema.categories import label_readers
from zscale.schema.columns import column_names
from zscale.schema.groups import GroupLabels, GroupReader
from zscale.schema.infer import Categorical, candidate_columns
from zscale.schema.missing_values import lists_nothing
from zscale.schema.names import find_names, match_names, numbered_names
from zscale.schema.nested import NestedFinder, expand_lists, expand_options
from zscale.schema.per_sample import WeightReader
from zscale.schema.reader import Reader
from zscale.schema.schema import Column, Schema

NO_ROWS = "The data has no rows, so there is nothing to fit."


@dataclass(frozen=True)
class FitPlan:
    """What a pass over the data measures.

    The schema's features are only candidates, apart from those of `base`: which columns hold
    numbers is known after the last row. The recipe still lacks the call's gamma and beta.
    """

    options: FitOptions
    schema: Schema
    recipe: Recipe
    grouped: bool
    hints: ReadHints
    axis: FeatureAxis | None  # where the data has its features
    finder: NestedFinder  # it flattens the batches, and learns from them
    base: FittedScaler | None = None  # the scaler that the data will be appended to
    assumed_powers: Sequence[str] = ()  # features whose power could not be estimated
    # The labels of the scaler that is refitted, by feature. They keep their spelling and meaning.
    earlier_labels: Mapping[str, Collection[str]] = field(default_factory=dict)

    def with_columns(self, columns: Sequence[Column]) -> Self:
        """The plan with these further columns at the end of its schema."""
        schema = replace(self.schema, columns=(*self.schema.columns, *columns))
        recipe = recipes.for_features(self.recipe, self.schema.features, schema.features)
        return replace(self, schema=schema, recipe=recipe)

    def options_for(self, features: Sequence[str]) -> FitOptions:
        """The options, in which a vector's or an object's name stands for these features in it."""
        return expand_options(self.options, self.finder.nested, features)

    def with_categorical(self, names: Collection[str]) -> Self:
        """The plan that also reads these candidates as labels."""
        names = {*self.recipe.categorical_features, *names}
        recipe = recipes.with_categorical(self.recipe, self.schema.features, names)
        return replace(self, recipe=recipe)

    def new_names(self, batch: Batch) -> list[str]:
        """The batch's columns that the schema lacks and the options do not rule out."""
        options, names = self.options, column_names(batch, self.options.columns) or ()
        if names == self.schema.names:
            return []
        ruled_out = [*(options.exclude or ()), *options.group_columns]
        ruled_out += as_names(options.weight_column)
        known = {*match_names(self.schema.names, names), *batch.index_columns}
        known.update(match_names(ruled_out, names, self.schema.names))
        wanted = set(range(len(names)))
        if self.base is not None and options.features is not None:
            wanted.intersection_update(match_names(options.features, names))
        return [names[index] for index in sorted(wanted - known)]

    def batches(self, source: Source, limits: Limits) -> Iterator[ArrangedBatch]:
        """The source's batches from the start, with the features on their last axis."""
        batches = self.finder.flatten(source.batches(self.hints), limits)
        return arrange_all(next(batches), batches, self.axis, limits)

    def reader(self) -> Reader:
        """A reader of the features, with their groups and weights, for one pass."""
        schema, recipe, options = self.schema, self.recipe, self.options
        categories = label_readers(self._known_labels(), schema, recipe.missing_values)
        reader = align.reader_for(
            schema, options, recipe, None, fitted=self._fitted_columns(), categories=categories
        )
        if self.grouped:
            # A plain list is meant for measurements: 0 or -1 is as good a label as any.
            by_column = recipe.missing_values if isinstance(recipe.missing_values, dict) else {}
            reader.groups = GroupReader(
                options.groups,
                options.group_columns or recipe.group_columns,
                schema,
                GroupLabels((), schema) if self.base is None else self.base.group_labels,
                known={},
                unknown="new",
                allow_missing=(options.unseen_group or recipe.unseen_group) == "pooled",
                missing_values=[by_column.get(name, ()) for name in recipe.group_columns],
            )
        column = options.weight_column or recipe.weight_column
        if options.weights is not None or column:
            if any(recipe.sketched(schema.features)):
                raise InvalidOption(
                    "A quantile sketch cannot take weights. Repeat the rows instead, or use "
                    "neither 'quantiles', nor a 'method' or 'fill' that needs a median or other "
                    "quantiles."
                )
            reader.weights = WeightReader(
                options.weights, column, recipe.weight_column, schema, recipe.missing_values
            )
        return reader

    def _known_labels(self) -> dict[str, Collection[str]]:
        """For each categorical feature, the labels that were fitted or are listed."""
        fitted = {} if self.base is None else self.base.categories
        known: dict[str, Collection[str]] = {}
        for name in self.recipe.categorical_features:
            encoding = self.recipe.of_feature(name).encoding
            assert encoding is not None
            listed_labels = encoding.categories or self.earlier_labels.get(name, ())
            known[name] = fitted[name].codes if name in fitted else listed_labels
        return known

    def _fitted_columns(self) -> dict[str, Column]:
        """The features whose unit an earlier fit has settled, because it had values of them."""
        if self.base is None:
            return {}
        has_values = ~np.isnan(self.base.center[0])
        return {n: self.base.schema.by_name[n] for n in compress(self.base.features, has_values)}


def plan_new_fit(
    source: Source, options: FitOptions, limits: Limits, template: FittedScaler | None = None
) -> tuple[FitPlan, Iterator[ArrangedBatch]]:
    """Plan a fit that starts afresh, and open its batches. A refit inherits from `template`."""
    stored = Recipe() if template is None else _inherited_recipe(template)
    _check_mask(options, template)
    # The options are matched with the columns below. The sniffer only needs their texts.
    for_sniffing = stored.model_copy(update=options.given(*align.READING_OPTIONS))
    hints = align.read_hints(for_sniffing, template.schema if template else None, (), options)
    finder = _nested_finder(options, template)

    def flat_batches() -> Iterator[Batch]:
        return finder.flatten(source.batches(hints), limits)

    batches = _arranged(flat_batches(), options, limits, template)
    first = next(batches)
    width = first.batch.shape[-1]
    limits.check("max_features", width, "The number of columns")
    names = column_names(first.batch, options.columns)
    if names is None:
        is_like_template = template is not None and width == len(template.schema.columns)
        names = (
            template.schema.names if template and is_like_template else numbered_names("x", width)
        )
    wanted = _named_columns(expand_lists(options, finder.nested), template)
    if _may_gain_columns(source, first.batch, wanted, names):
        names = _all_names(flat_batches(), limits)
        batches = _arranged(flat_batches(), options, limits, template)
        first = next(batches)
        names = tuple(dict.fromkeys([*(first.batch.names or ()), *names]))
    if template is not None:
        options = _with_inherited_columns(options, template, names)
    options, axes = expand_lists(options, finder.nested), first.axes if first.further_axes else ()
    categorical = _categorical_options(options, stored, names)
    schema = Schema(
        candidate_columns(names, first.batch, options, categorical),
        rank=len(first.sent_shape),
        masked=align.has_padding(options),
        features_listed=options.features is not None,
        excluded=_excluded_names(options, template, names),
        has_footer=bool(options.skip_footer),
        feature_axes=axes,
        feature_shape=tuple(first.sent_shape[axis] for axis in axes),
    )
    by_feature = expand_options(options, finder.nested, schema.features)
    recipe = _new_recipe(by_feature, schema, template, categorical)
    grouped = options.has_groups or bool(template and template.labels)
    recipes.check_min_group_count(recipe, grouped=grouped)
    plan = FitPlan(options, schema, recipe, grouped, hints, axes or first.axis, finder)
    if template is not None:
        labels = {name: known.codes for name, known in template.categories.items()}
        plan = replace(plan, earlier_labels=labels)
    if recipe.categorical:
        reader = replace(plan.reader(), groups=None, weights=None)
        plan = plan.with_categorical(
            categorical_in_first_rows(schema, recipe, reader, first, finder.nested, limits)
        )
    return plan, _checking_footer(chain([first], batches), options, template)


def plan_append(
    source: Source, options: FitOptions, limits: Limits, base: FittedScaler
) -> tuple[FitPlan, Iterator[ArrangedBatch]]:
    """Plan a fit whose result will be appended to `base`, and open its batches."""
    base.check_has_summary()
    _check_mask(options, base)
    schema, recipe = base.schema, base.recipe
    hints = align.read_hints(recipe, schema, base.labels, options)
    roots = {nested.path[0] for nested in schema.nested}
    finder = NestedFinder(
        schema.nested,
        named=[*(options.features or ()), *(options.per_feature or ())],
        skipped={*schema.names, *schema.excluded, *(options.exclude or ())} - roots,
        is_append=True,
    )
    options = expand_lists(options, schema.nested, set(schema.features))
    plan = FitPlan(options, schema, recipe, bool(base.labels), hints, None, finder, base)
    _check_same_groups(plan)
    if options.new_features == "ignore":
        check_same_options(plan)
    reader = plan.reader()

    def open_batches() -> Iterator[ArrangedBatch]:
        flat = finder.flatten(source.batches(hints), limits)
        return align.arrange_like(flat, reader, schema, recipe.feature_axis, options, limits)

    batches = open_batches()
    first = next(batches)
    axis = first.axes if first.further_axes else first.axis
    plan = replace(plan, axis=axis, options=expand_lists(options, finder.nested))
    if options.new_features == "add":
        plan = plan.with_columns([Column(name) for name in plan.new_names(first.batch)])
        wanted = [*(plan.options.features or ()), *(plan.options.per_feature or ())]
        if _may_gain_columns(source, first.batch, wanted, plan.schema.names):
            for batch in finder.flatten(source.batches(hints), limits):
                plan = plan.with_columns([Column(name) for name in plan.new_names(batch)])
                limits.check("max_features", len(plan.schema.columns), "The number of columns")
            batches = open_batches()
            first = next(batches)
        plan = _with_recipes_of_new_features(plan, base)
    return plan, _checking_footer(chain([first], batches), options, base)


def check_same_options(plan: FitPlan) -> None:
    """Raise `Conflict` if an append asks for other features or options than its plan has."""
    schema, features = plan.schema, plan.schema.features
    options = plan.options_for(features)
    excluded = match_names(options.exclude or [], features, schema.names)
    chosen = match_names(
        features if options.features is None else options.features, features, schema.names
    )
    if (
        any(index is not None for index in excluded)
        or None in chosen
        or len(chosen) < len(features)
    ):
        raise Conflict(
            f"An append keeps the features {listed(features)}, but 'features' or 'exclude' asks "
            "for others. Leave them out, add a new column with new_features='add', or start "
            "afresh with mode 'new'."
        )
    asked = recipes.with_options(plan.recipe, options, schema)
    unencoded = [c.name for c in schema.columns if c.reason in ("not_numeric", "categorical")]
    if asked.categorical and not plan.recipe.categorical and unencoded:
        raise Conflict(
            f"The option 'categorical' is {asked.categorical!r}, but {listed(unencoded)} passed "
            "through in the first fit. Leave it out, or start afresh with mode 'new'."
        )
    if lists_nothing(options.missing_values):  # it only says that this call's values are real
        asked = asked.model_copy(update={"missing_values": plan.recipe.missing_values})
    options = gamma_beta.with_stored_labels(options, plan.base.labels if plan.base else ())
    with_gamma_beta = recipes.with_gamma_beta(asked, options, features, options.features)
    changes = {name: getattr(with_gamma_beta, name) for name in options.given(*gamma_beta.OPTIONS)}
    # A power that the call gives is compared with the estimated one, and not overruled by it.
    given = asked.model_copy(update={"estimated_powers": None})
    estimated = (asked.estimated_powers or {}).items()
    changes["estimated_powers"] = {n: p for n, p in estimated if given.of_feature(n).power is None}
    recipes.check_same_results(plan.recipe, asked.model_copy(update=changes), features)
    recipes.check_category_options(asked, features, options)


def _nested_finder(options: FitOptions, template: FittedScaler | None) -> NestedFinder:
    """The finder for a new fit, which follows the call's choice of columns or the template's."""
    named, excluded = [*(options.features or ()), *(options.per_feature or ())], options.exclude
    named += [*options.group_columns, *as_names(options.weight_column)]
    is_listed = options.features is not None
    if template is not None and not is_listed:
        named += [nested.name for nested in template.schema.nested]
        is_listed = template.schema.features_listed
        excluded = list(template.schema.excluded) if excluded is None else excluded
    return NestedFinder(named=named, is_listed=is_listed, skipped=excluded or ())


def _arranged(
    batches: Iterator[Batch], options: FitOptions, limits: Limits, template: FittedScaler | None
) -> Iterator[ArrangedBatch]:
    first = next(batches)
    if first.shape == (0,):
        raise InvalidData(NO_ROWS)
    inherited = None
    if template is not None:
        inherited = align.inherited_axis(template.schema, template.recipe.feature_axis, first)
    is_flat = len(first.shape) == 1 and len(options.columns or ()) < 2
    axis = feature_axis(first, options.feature_axis, inherited, one_feature=is_flat)
    return arrange_all(first, batches, axis, limits)


def _named_columns(options: FitOptions, template: FittedScaler | None) -> list[str]:
    """The columns that the call's options name, and those that a refit inherits options for."""
    names = [*(options.features or ()), *(options.exclude or ()), *(options.per_feature or ())]
    names += [*options.group_columns, *as_names(options.weight_column)]
    names += options.missing_values if isinstance(options.missing_values, dict) else ()
    return names if template is None else [*names, *template.schema.names]


def _may_gain_columns(
    source: Source, first: Batch, wanted: Sequence[str], names: Sequence[str]
) -> bool:
    """Whether a wanted column that the first rows lack may still come, as a record's key can."""
    sent = first.sent if isinstance(first, FlatBatch) else first
    has_open_keys = isinstance(sent, ArrayBatch) or first.origin is not None
    can_look_ahead = first.names is not None and has_open_keys and source.can_reread
    return can_look_ahead and None in match_names([*dict.fromkeys(wanted)], names)


def _all_names(batches: Iterable[Batch], limits: Limits) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for batch in batches:
        names |= dict.fromkeys(batch.names or ())
        limits.check("max_features", len(names), "The number of columns")
    return tuple(names)


def _with_inherited_columns(
    options: FitOptions, template: FittedScaler, names: Sequence[str]
) -> FitOptions:
    """A refit's options, with the roles that the template's caller gave to columns."""
    schema, recipe = template.schema, template.recipe
    inherited: dict[str, Any] = {}
    if options.features is None and schema.features_listed:
        others = *(options.exclude or ()), *options.group_columns, *as_names(options.weight_column)
        dropped = match_names(others, schema.features)
        inherited["features"] = [n for i, n in enumerate(schema.features) if i not in dropped]
    elif options.features is None and options.exclude is None:
        indices = match_names(schema.excluded, names)
        inherited["exclude"] = [names[index] for index in indices if index is not None]
    if not options.has_groups and recipe.group_by is not None:
        inherited["group_by"] = recipe.group_by
    if options.weights is None and options.weight_column is None and recipe.weight_column:
        inherited["weight_column"] = recipe.weight_column
    return options.model_copy(update=inherited)


def _excluded_names(
    options: FitOptions, template: FittedScaler | None, names: Sequence[str]
) -> tuple[str, ...]:
    """What the caller excluded. A refit remembers an excluded column that its own data lacks."""
    excluded = {names[i] for i in find_names("exclude", options.exclude or (), names, "columns")}
    if template is not None and options.features is None:
        earlier = template.schema.excluded
        indices = match_names(earlier, names)
        excluded.update(name for name, at in zip(earlier, indices, strict=True) if at is None)
    return tuple(sorted(excluded))


def _inherited_recipe(template: FittedScaler) -> Recipe:
    """The template's options, without what it learned from its data."""
    changes: dict[str, Any] = {"estimated_powers": None, "kept_sketches": (), "max_value": None}
    if all(column.type is None for column in template.schema.columns):
        changes["formatted_numbers"] = True  # before versions had types, off was the default
    return template.recipe.model_copy(update=changes)


def _check_mask(options: FitOptions, earlier: FittedScaler | None) -> None:
    if earlier is not None and earlier.schema.masked and options.mask is None:
        raise InvalidOption(
            "An earlier fit had a 'mask' and this call has none, so any padding would count as "
            "data. Give 'mask' again, or mask=1 if nothing is padding."
        )


def _categorical_options(options: FitOptions, stored: Recipe, names: Sequence[str]) -> Categorical:
    """What the call's options, on top of those that a refit inherits, say of these columns."""
    by_name = {}
    for entries in (stored.per_feature or {}, options.per_feature or {}):
        for index, entry in zip(match_names(list(entries), names), entries.values(), strict=True):
            if index is not None and "categorical" in entry:
                by_name[names[index]] = bool(entry["categorical"])
    for_all = stored.categorical if options.categorical is None else options.categorical
    return Categorical(bool(for_all), by_name)


def _new_recipe(
    options: FitOptions, schema: Schema, template: FittedScaler | None, categorical: Categorical
) -> Recipe:
    """The call's options, on top of the template's if there is one."""
    recipe = Recipe()
    if template is not None:
        recipe = recipes.for_features(
            _inherited_recipe(template), template.features, schema.features
        )
        changes: dict[str, Any] = {}
        if template.schema.rank != schema.rank and (template.schema.rank or (schema.rank or 0) < 3):
            changes["feature_axis"] = None  # it applies only to data of the fitted rank
        if isinstance(by_column := recipe.missing_values, dict):
            pairs = zip(match_names([*by_column], schema.names), by_column.values(), strict=True)
            changes["missing_values"] = {
                schema.names[i]: v for i, v in pairs if i is not None
            } or None
        recipe = recipe.model_copy(update=changes)
    layout = options.given("feature_axis", "unseen_group")
    if schema.feature_axes:  # the schema has them
        layout["feature_axis"] = None
    for option in ("group_by", "weight_column"):
        indices = find_names(option, as_names(getattr(options, option)), schema.names, "columns")
        exact = [schema.names[index] for index in indices]
        layout[option] = exact if len(exact) > 1 else next(iter(exact), None)
    recipe = recipes.with_options(recipe, options, schema).model_copy(update=layout)
    named = {name for name, is_categorical in categorical.by_name.items() if is_categorical}
    if recipe.categorical:  # a refit keeps what was categorical, even if its labels are now numbers
        named.update(n for n in recipe.categorical_features if n not in categorical.by_name)
    recipe = recipes.with_categorical(recipe, schema.features, named)
    recipe = recipes.without_unused(recipe, schema.features, options)
    recipes.check_applicable(recipe, schema.features)
    return recipe


def _check_same_groups(plan: FitPlan) -> None:
    """Group columns may be renamed. Moved, added or left out, they would give other labels."""
    if plan.options.has_groups and not plan.grouped:
        raise Conflict(
            "The scaler was fitted without groups, so an append cannot have 'groups' or "
            "'group_by'. Start afresh with mode 'new'."
        )
    stored, given = plan.recipe.group_columns, plan.options.group_columns
    kept = set(stored).intersection(given)
    if any(len(stored) != len(given) or stored.index(name) != given.index(name) for name in kept):
        raise Conflict(
            f"The fitted labels are made of {listed(stored)}, in that order, but 'group_by' is "
            f"{listed(given)}. Leave it out, or start afresh with mode 'new'."
        )


def _with_recipes_of_new_features(plan: FitPlan, base: FittedScaler) -> FitPlan:
    """The plan with the call's `per_feature` entries for the features that an append adds."""
    asked = (
        recipes.with_options(
            plan.recipe, plan.options_for(plan.schema.features), plan.schema
        ).per_feature
        or {}
    )
    added = {name: entry for name, entry in asked.items() if name not in base.schema.names}
    if not added:
        return plan
    recipe = plan.recipe.model_copy(update={"per_feature": (plan.recipe.per_feature or {}) | added})
    recipes.check_applicable(recipe, plan.schema.features)
    categorical = [name for name, entry in added.items() if entry.get("categorical")]
    return replace(plan, recipe=recipe).with_categorical(categorical)


def _checking_footer(
    batches: Iterable[ArrangedBatch], options: FitOptions, earlier: FittedScaler | None
) -> Iterator[ArrangedBatch]:
    """Refuse CSV without `skip_footer` if an earlier fit needed it, since totals read as data."""
    must_give = earlier is not None and earlier.schema.has_footer and options.skip_footer is None
    for arranged in batches:
        if must_give and arranged.batch.shape[-1] and arranged.batch.notation(0) is not None:
            raise InvalidOption(
                "An earlier fit was given 'skip_footer', and this file may have a footer too. "
                "Give 'skip_footer' again, or 0 if the file has none."
            )
        yield arranged

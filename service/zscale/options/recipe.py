"""The options that decide a scaler's results, and the recipe in which it keeps them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PlainValidator

from zscale.errors import InvalidOption, quoted
from zscale.io.labels import label_text
from zscale.options.base import Options
from zscale.options.types import (
    Affine,
    Axis,
    Bounds,
    Categorical,
    Categories,
    Clip,
    CountOrFalse,
    Ddof,
    Eps,
    Fill,
    FillOrLabel,
    GroupAffine,
    GroupBy,
    MissingValues,
    Name,
    Number,
    Percentiles,
    PreTransform,
    Texts,
    UnseenCategory,
    UnseenGroup,
    as_names,
    checked_name,
)
from zscale.steps.methods import METHODS, MethodName
from zscale.steps.pre_transforms import PRE_TRANSFORMS


class GammaBetaOptions(Options):
    gamma: Affine = 1.0
    """What the standardized value is multiplied by: a number, a list, or an object by feature."""
    beta: Affine = 0.0
    """What is then added, in the same forms."""
    group_gamma: GroupAffine | None = None
    """A gamma for each group's label, ahead of `gamma`."""
    group_beta: GroupAffine | None = None
    """A beta for each group's label, ahead of `beta`."""


class FeatureOptions(Options):
    """The options that apply to all features that they fit, unless `per_feature` overrides them."""

    method: MethodName = "standard"
    """How values are scaled: by a centre and a scale, or along their quantiles."""
    with_mean: bool = True
    """False makes the centre 0."""
    with_std: bool = True
    """False makes the scale 1."""
    quantile_range: Percentiles = (25.0, 75.0)
    """The two percentiles whose distance is the scale of `robust` and `percentile`."""
    pre_transform: PreTransform | None = None
    """A function that values go through before anything is measured. False for none."""
    power: Number | None = None
    """The lambda of `box_cox` and `yeo_johnson`. By default, the first fit estimates it."""
    fill: Fill | None = None
    """What a transform puts for a missing value: `mean`, `median` or a number. False for none."""
    clip: Clip | None = None
    """Bounds on the standardized value: `c`, or `[low, high]` with null for an open end."""
    categorical: Categorical | None = None
    """Encode labels as `one_hot`, `ordinal` or `frequency`. For all features, it takes the text,
    boolean and categorical columns. False for none."""
    min_category_count: CountOrFalse | None = None
    """Rarer labels share the last category, `(other)`. False for none."""
    unseen_category: UnseenCategory = "error"
    """What a label gets that the fit has not seen. `other` is that category if there is one, and
    otherwise all zeros, -1 or 0."""
    missing_indicator: bool = False
    """Add a column such as `age_missing`, 0 or 1, after the feature."""


class PerFeatureOptions(FeatureOptions):
    """One entry of `per_feature`."""

    fill: FillOrLabel | None = None  # type: ignore[assignment]
    """What a transform puts for a missing value: `mean`, `median`, a number or a label."""
    categories: Categories | None = None
    """The labels, in order. By default, or with false, they are the fitted ones, sorted."""


def _per_feature(value: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(value, Mapping) or not all(isinstance(v, Mapping) for v in value.values()):
        raise ValueError("it should be an object with an object of options for each feature's name")
    by_name = {}
    for name, given in value.items():
        try:
            options = PerFeatureOptions.parse(given)
        except InvalidOption as fault:
            raise ValueError(f"see {quoted(name)}. {fault}") from None
        by_name[checked_name(name)] = options.given(*PerFeatureOptions.model_fields)
    return by_name


class _PerFeatureSchema:
    """Spelled out in place, since a query parameter's schema cannot refer to another."""

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        schema = PerFeatureOptions.model_json_schema()
        for option in schema["properties"].values():
            option.pop("default")  # what a feature leaves out is not the default, but inherited
        return {"type": "object", "additionalProperties": schema}


PerFeature = Annotated[dict[str, dict[str, Any]], PlainValidator(_per_feature), _PerFeatureSchema()]


class MethodOptions(FeatureOptions, GammaBetaOptions):
    """The options that decide a scaler's results, and so must hold for all its appends."""

    per_feature: PerFeature | None = None
    """By feature name, its own `method`, `pre_transform`, `power`, `fill`, `clip`,
    `quantile_range`, `with_mean`, `with_std`, `missing_indicator`, `categorical`, `categories`,
    `min_category_count` or `unseen_category`."""
    ddof: Ddof = 0
    """0 as scikit-learn and BatchNorm; 1 as pandas, Spark and `torch.std`."""
    eps: Eps = 0.0
    """Added to the variance in the method `standard`: `scale = sqrt(var + eps)`."""
    quantiles: bool = False
    """Keep a quantile sketch of every feature, and not only of those whose recipe needs one. A
    sketch holds some of the data."""
    missing_values: MissingValues | None = None
    """More values that mean "missing": a list, or lists by column. An empty list says that a
    value such as -999 is real."""
    formatted_numbers: bool = True
    """Read cells such as `$10.50`, `1.5%`, `(5)`, `1.2K` and `10 kg` as numbers."""
    strip: Texts = ()
    """Texts to take off either end of a number, such as `kg` or `*`. No unit is converted."""
    min_group_count: CountOrFalse | None = None
    """A group with fewer values of a feature gets the statistics of all rows. False for none."""


class CategoryRecipe(NamedTuple):
    """The options in force for a categorical feature. None is an option that is turned off."""

    categorical: str
    categories: tuple[str, ...] | None
    min_category_count: int | None
    unseen_category: str
    fill: str | None  # a label, or "mean" or "median" for the most frequent one


class FeatureRecipe(NamedTuple):
    """The options in force for one feature. None is an option that is turned off.

    A categorical feature has an `encoding`, and numeric options that change no value.
    """

    method: str
    with_mean: bool
    with_std: bool
    quantile_range: tuple[float, float]
    pre_transform: str | None
    power: float | None  # None too while it is still to be estimated
    fill: Literal["mean", "median"] | float | None
    clip: Bounds | None
    missing_indicator: bool = False
    encoding: CategoryRecipe | None = None

    def as_options(self) -> dict[str, Any]:
        """The options by name. Those that 0.2.0 lacked are listed only if they are on."""
        options = {name: getattr(self, name) for name in NUMERIC_OPTIONS}
        options |= {"missing_indicator": True} if self.missing_indicator else {}
        return options if self.encoding is None else options | self.encoding._asdict()

    @property
    def has_power(self) -> bool:
        return self.pre_transform is not None and PRE_TRANSFORMS[self.pre_transform].has_power

    @property
    def lacks_power(self) -> bool:
        """Whether a power is still to be estimated."""
        return self.has_power and self.power is None

    @property
    def has_knots(self) -> bool:
        """Whether the method maps values along a curve, and has no centre or scale."""
        return "with_std" not in METHODS[self.method].options

    @property
    def needs_sketch(self) -> bool:
        return METHODS[self.method].sketch or self.fill == "median"


class Recipe(MethodOptions):
    """The options that a scaler keeps. In it, features are named exactly, and lists are whole."""

    feature_axis: Axis | None = None
    group_by: GroupBy | None = None
    weight_column: Name | None = None
    unseen_group: UnseenGroup = "error"
    max_value: Annotated[Number, Field(gt=0)] | None = None
    estimated_powers: dict[str, float] | None = None  # by feature
    kept_sketches: tuple[str, ...] = ()  # features whose sketch an earlier recipe needed
    categorical_features: tuple[str, ...] = ()  # those that a fit has read as labels

    @property
    def group_columns(self) -> tuple[str, ...]:
        return as_names(self.group_by)

    def as_options(self) -> dict[str, Any]:
        return {name: value for name, value in self if name not in NOT_OPTIONS}

    def missing_values_of(self, name: str) -> list[int | float | str]:
        """The entries of `missing_values` that apply to a feature."""
        given = self.missing_values or []
        return given.get(name, []) if isinstance(given, dict) else given

    def of_feature(self, name: str | None) -> FeatureRecipe:
        """The options in force. None stands for a numeric feature without any of its own."""
        options = {option: getattr(self, option) for option in FeatureOptions.model_fields}
        entry = (self.per_feature or {}).get(name, {})  # type: ignore[arg-type]
        options |= {"categories": None} | entry
        options |= {option: None for option in CAN_BE_OFF if options[option] is False}
        indicator = options["missing_indicator"]
        if options["categorical"] and (name in self.categorical_features or "categorical" in entry):
            if not isinstance(options["fill"], str):  # a number for all features is no label
                options["fill"] = label_text(options["fill"]) if "fill" in entry else None
            encoding = CategoryRecipe(*(options[option] for option in CategoryRecipe._fields))
            return _UNSCALED._replace(missing_indicator=indicator, encoding=encoding)
        recipe = FeatureRecipe(*(options[name] for name in (*NUMERIC_OPTIONS, "missing_indicator")))
        if not recipe.has_power:
            return recipe._replace(power=None)
        return recipe._replace(power=(self.estimated_powers or {}).get(name, recipe.power))  # type: ignore[arg-type]

    def feature_sets(self, features: Sequence[str]) -> Mapping[FeatureRecipe, Sequence[int]]:
        """The positions of the features that share each recipe."""
        shared = self.of_feature(None)
        special = {*(self.per_feature or ()), *(self.estimated_powers or ())}
        special.update(self.categorical_features)
        if not special:
            return {shared: range(len(features))}
        sets: dict[FeatureRecipe, list[int]] = {}
        for index, name in enumerate(features):
            sets.setdefault(self.of_feature(name) if name in special else shared, []).append(index)
        return sets

    def sketched(self, features: Sequence[str]) -> tuple[bool, ...]:
        """Whether a quantile sketch is kept of each of these features."""
        kept = set(self.kept_sketches)
        flags = [self.quantiles or name in kept for name in features]
        for recipe, indices in self.feature_sets(features).items():
            for index in indices if recipe.needs_sketch or recipe.encoding else ():
                flags[index] = recipe.needs_sketch
        return tuple(flags)

    def numeric(self, features: Sequence[str]) -> Sequence[str]:
        """Those of these features that are not categorical. Gamma and beta apply only to them."""
        if not (categorical := set(self.categorical_features)):
            return features
        return [name for name in features if name not in categorical]

    def features_without_power(self, features: Sequence[str]) -> tuple[str, ...]:
        """Those of these features whose power is still to be estimated."""
        sets = self.feature_sets(features).items()
        lacking = (index for recipe, indices in sets if recipe.lacks_power for index in indices)
        return tuple(features[index] for index in sorted(lacking))


# The recipe's fields that no caller gives.
NOT_OPTIONS = ("estimated_powers", "kept_sketches", "categorical_features")
# The options that false turns off.
CAN_BE_OFF = ("pre_transform", "fill", "clip", "categorical", "categories", "min_category_count")
NUMERIC_OPTIONS = FeatureRecipe._fields[: FeatureRecipe._fields.index("missing_indicator")]

_UNSCALED = FeatureRecipe("standard", False, False, (25.0, 75.0), None, None, None, None)

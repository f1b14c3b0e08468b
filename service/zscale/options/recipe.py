"""The options that decide a scaler's results, and the recipe in which it keeps them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PlainValidator

from zscale.errors import InvalidOption, quoted
from zscale.options.base import Options
from zscale.options.types import (
    Affine,
    Axis,
    Bounds,
    Clip,
    CountOrFalse,
    Ddof,
    Eps,
    Fill,
    GroupAffine,
    GroupBy,
    MissingValues,
    Name,
    Number,
    Percentiles,
    PreTransform,
    Texts,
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
    """The options that `per_feature` can give each feature by itself."""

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


def _per_feature(value: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(value, Mapping) or not all(isinstance(v, Mapping) for v in value.values()):
        raise ValueError("it should be an object with an object of options for each feature's name")
    by_name = {}
    for name, given in value.items():
        try:
            options = FeatureOptions.parse(given)
        except InvalidOption as fault:
            raise ValueError(f"see {quoted(name)}. {fault}") from None
        by_name[checked_name(name)] = options.given(*FeatureOptions.model_fields)
    return by_name


class _PerFeatureSchema:
    """Spelled out in place, since a query parameter's schema cannot refer to another."""

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        schema = FeatureOptions.model_json_schema()
        for option in schema["properties"].values():
            option.pop("default")  # what a feature leaves out is not the default, but inherited
        return {"type": "object", "additionalProperties": schema}


PerFeature = Annotated[dict[str, dict[str, Any]], PlainValidator(_per_feature), _PerFeatureSchema()]


class MethodOptions(FeatureOptions, GammaBetaOptions):
    """The options that decide a scaler's results, and so must hold for all its appends."""

    per_feature: PerFeature | None = None
    """By feature name, its own `method`, `pre_transform`, `power`, `fill`, `clip`,
    `quantile_range`, `with_mean` or `with_std`."""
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


class FeatureRecipe(NamedTuple):
    """The options in force for one feature. None is an option that is turned off."""

    method: str
    with_mean: bool
    with_std: bool
    quantile_range: tuple[float, float]
    pre_transform: str | None
    power: float | None  # None too while it is still to be estimated
    fill: Literal["mean", "median"] | float | None
    clip: Bounds | None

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

    @property
    def group_columns(self) -> tuple[str, ...]:
        return as_names(self.group_by)

    def as_options(self) -> dict[str, Any]:
        return {name: value for name, value in self if name not in NOT_OPTIONS}

    def of_feature(self, name: str | None) -> FeatureRecipe:
        """None stands for any feature that has nothing of its own."""
        options = {option: getattr(self, option) for option in FeatureRecipe._fields}
        options |= (self.per_feature or {}).get(name, {})  # type: ignore[arg-type]
        options |= {option: None for option in CAN_BE_OFF if options[option] is False}
        recipe = FeatureRecipe(**options)
        if not recipe.has_power:
            return recipe._replace(power=None)
        return recipe._replace(power=(self.estimated_powers or {}).get(name, recipe.power))  # type: ignore[arg-type]

    def feature_sets(self, features: Sequence[str]) -> Mapping[FeatureRecipe, Sequence[int]]:
        """The positions of the features that share each recipe."""
        shared = self.of_feature(None)
        special = {*(self.per_feature or ()), *(self.estimated_powers or ())}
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
            for index in indices if recipe.needs_sketch else ():
                flags[index] = True
        return tuple(flags)

    def features_without_power(self, features: Sequence[str]) -> tuple[str, ...]:
        """Those of these features whose power is still to be estimated."""
        sets = self.feature_sets(features).items()
        lacking = (index for recipe, indices in sets if recipe.lacks_power for index in indices)
        return tuple(features[index] for index in sorted(lacking))


NOT_OPTIONS = ("estimated_powers", "kept_sketches")  # the recipe's fields that no caller gives
CAN_BE_OFF = ("pre_transform", "fill", "clip")  # false turns these off

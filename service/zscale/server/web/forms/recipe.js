// The choices of a recipe, and its fields for all features.

import { PRE_TRANSFORMS } from "../recipes.js";
import { choice, text } from "./fields.js";

const NONE = ["false", "none"];

export const CHOICES = {
  method: [
    ...["standard", "robust", "minmax", "maxabs", "percentile"],
    ...["quantile_uniform", "quantile_normal"],
  ],
  pre_transform: [NONE, ...PRE_TRANSFORMS],
  categorical: ["one_hot", "ordinal", "frequency"],
  fill: [NONE, "mean", "median", "0"],
  clip: [NONE, ["3", "±3"], ["5", "±5"]],
};

export function recipeFields() {
  return [
    choice("method", CHOICES.method),
    choice("pre_transform", CHOICES.pre_transform),
    text("fill", "mean, median or 0"),
    text("clip", "5, or [0, null]"),
    choice("categorical", [NONE, ...CHOICES.categorical]),
    choice("missing_indicator", ["true", "false"]),
  ];
}

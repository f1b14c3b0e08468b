// A feature's recipe in words.

import { number } from "./format.js";

// Only the example record of the snippets is computed with these.
const INVERSES = {
  log: Math.exp,
  log1p: Math.expm1,
  sqrt: (y) => y * y,
  asinh: Math.sinh,
  box_cox: (y, power) => Math.exp(logOfInverseBoxCox(y, power)),
  yeo_johnson: (y, power) =>
    y >= 0
      ? Math.expm1(logOfInverseBoxCox(y, power))
      : -Math.expm1(logOfInverseBoxCox(-y, 2 - power)),
};

export const PRE_TRANSFORMS = Object.keys(INVERSES);

/** The options that a feature's `recipe` holds. One that is off is false. */
export const STEP_OPTIONS = [
  ...["pre_transform", "fill", "method", "with_mean", "with_std", "quantile_range", "clip"],
  ...["categorical", "min_category_count", "missing_indicator"],
];

/** The steps that a feature goes through, in order. */
export function recipeInWords(feature) {
  const steps = feature.categories ? categoricalSteps(feature) : numericSteps(feature);
  const indicator = feature.recipe.missing_indicator ? "; with a missing indicator" : "";
  return steps.filter(Boolean).join(" → ") + indicator;
}

/** The name of a feature's method, or of its encoding. */
export function methodOf({ categories, recipe }) {
  return categories ? recipe.categorical : recipe.method;
}

/** Statistics are of pre-transformed values. This takes one back to the data's units. */
export function inDataUnits(value, { pre_transform: name, power }) {
  return name ? INVERSES[name](value, power) : value;
}

function numericSteps({ recipe, gamma, beta }) {
  const { pre_transform: pre, power, fill, method, quantile_range: range, clip } = recipe;
  const hasScale = !method.startsWith("quantile_");
  const details = [
    ["robust", "percentile"].includes(method) && `${range.join("–")}%`,
    hasScale && !recipe.with_mean && "not centred",
    hasScale && !recipe.with_std && "not scaled",
  ];
  const filling = fill !== false && `fill with ${fill}`;
  const isFilledFirst = typeof fill === "number"; // a number is in the data's units
  return [
    isFilledFirst && filling,
    pre && (power === null ? pre : `${pre}, λ ${number(power)}`),
    !isFilledFirst && filling,
    [method, ...details].filter(Boolean).join(", "),
    clip && `clip to [${clip[0] ?? "−∞"}, ${clip[1] ?? "∞"}]`,
    gamma !== 1 && `× ${number(gamma)}`,
    beta !== 0 && `${beta < 0 ? "−" : "+"} ${number(Math.abs(beta))}`,
  ];
}

function categoricalSteps({ recipe: { categorical, fill, min_category_count: fewest } }) {
  const label = ["mean", "median"].includes(fill) ? "the most frequent" : fill;
  return [
    typeof fill === "string" && `fill with ${label}`,
    fewest && `merge labels with under ${number(fewest)} rows`,
    categorical,
  ];
}

function logOfInverseBoxCox(y, power) {
  return power ? Math.log1p(power * y) / power : y;
}

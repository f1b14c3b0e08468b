// A feature's recipe in words, and what it does to the feature's statistics.

import { number } from "./format.js";

const INVERSES = {
  log: Math.exp,
  log1p: Math.expm1,
  sqrt: (y) => y * y,
  asinh: Math.sinh,
  box_cox: (y, power) => Math.exp(logOfBase(y, power)),
  yeo_johnson: (y, power) =>
    y >= 0 ? Math.expm1(logOfBase(y, power)) : -Math.expm1(logOfBase(-y, 2 - power)),
};

export const PRE_TRANSFORMS = Object.keys(INVERSES);

/** The steps that a feature goes through, in order. */
export function stepsOf({ recipe, gamma, beta }) {
  const { pre_transform: pre, power, fill, method, quantile_range: range, clip } = recipe;
  const details = [
    range && `${range.join("–")}%`,
    isLinear(recipe) && !recipe.with_mean && "not centred",
    isLinear(recipe) && !recipe.with_std && "not scaled",
  ];
  const filling = fill !== null && `fill with ${fill}`;
  const isFilledFirst = typeof fill === "number"; // a number is in the data's own units
  return [
    isFilledFirst && filling,
    pre && (power === null ? pre : `${pre}, λ ${number(power)}`),
    !isFilledFirst && filling,
    [method, ...details].filter(Boolean).join(", "),
    clip && `clip to [${clip[0] ?? "−∞"}, ${clip[1] ?? "∞"}]`,
    gamma !== 1 && `× ${number(gamma)}`,
    beta !== 0 && `${beta < 0 ? "−" : "+"} ${number(Math.abs(beta))}`,
  ].filter(Boolean);
}

/** [low, high] of the results of the fitted values, if the statistics alone tell that. */
export function resultRange({ recipe, min, max, center, scale, gamma, beta }) {
  if (min === null || !isLinear(recipe)) return null;
  const [low, high] = recipe.clip ?? [];
  const clipped = (value) => Math.min(Math.max(value, low ?? -Infinity), high ?? Infinity);
  return [min, max].map((x) => gamma * clipped((x - center) / scale) + beta).sort((a, b) => a - b);
}

/** Statistics are of pre-transformed values. This takes one back to the data's own units. */
export function inOwnUnits(value, { pre_transform: pre, power }) {
  return pre ? INVERSES[pre](value, power) : value;
}

/** Whether the method has a centre and a scale. */
export function isLinear({ method }) {
  return !method.startsWith("quantile_");
}

/** log(x) for the x whose Box-Cox transform is `y`. */
function logOfBase(y, power) {
  return power ? Math.log1p(power * y) / power : y;
}

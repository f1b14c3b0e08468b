// Reads a version's description. Names and labels are users' text, so they are looked up with
// `ownValue`: on a plain object, "constructor" would always be found.

import { STEP_OPTIONS } from "./recipes.js";

const VECTOR_ELEMENT = /^(.+?)(?:\[\d+\])+$/s;

/** One object for each feature, from the statistics of `group`, or of all rows without one. */
export function featuresOf(version, group) {
  const statistics = Object.entries(ownValue(version.groups, group) ?? version.statistics);
  const affine = ["gamma", "beta"].map((name) => [
    name,
    ownValue(version.options[`group_${name}`], group) ?? version.options[name],
  ]);
  let numericIndex = 0; // lists of gammas and betas skip the categorical features
  return version.features.map((name, index) => {
    const categories = ownValue(version.categories, name);
    const feature = { name, categories, recipe: recipeOf(version, name, index) };
    for (const [column, values] of statistics) feature[column] = values[index];
    if (!categories) {
      for (const [column, values] of affine) {
        feature[column] = Array.isArray(values) ? values[numericIndex] : values;
      }
      numericIndex++;
    }
    return { ...feature, missingRate: missingRateOf(feature) };
  });
}

export function missingRateOf({ count, missing }) {
  return count + missing ? missing / (count + missing) : null;
}

/** Folds rows named `action[0]`, `action[1]`, ... into one row {name: "action", elements}. */
export function withVectors(rows) {
  const vectors = new Map();
  return rows.flatMap((row) => {
    const name = VECTOR_ELEMENT.exec(row.name)?.[1];
    if (name === undefined) return row;
    const isFirst = !vectors.has(name);
    if (isFirst) vectors.set(name, { name, elements: [] });
    vectors.get(name).elements.push(row);
    return isFirst ? vectors.get(name) : [];
  });
}

/** The schema's columns, without a nested object whose numbers are columns of their own. */
export function leafColumns({ schema }) {
  const hasFields = ({ name }) => schema.some((other) => other.name.startsWith(`${name}.`));
  return schema.filter((column) => column.type !== "other" || !hasFields(column));
}

/** The groups that have their own statistics, or else their own gamma or beta. */
export function groupsOf({ groups, options }) {
  return Object.keys(groups ?? { ...options.group_gamma, ...options.group_beta });
}

export function ownValue(object, name) {
  return object && name != null && Object.hasOwn(object, name) ? object[name] : null;
}

/** The options in force for one feature. */
function recipeOf({ options, statistics }, name, index) {
  const own = ownValue(options.per_feature, name);
  const entries = STEP_OPTIONS.map((option) => [option, own?.[option] ?? options[option] ?? false]);
  return { ...Object.fromEntries(entries), power: statistics.power[index] };
}

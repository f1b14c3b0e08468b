// The fields of a recipe: for all features, and for single ones.

import { h } from "../dom.js";
import { PRE_TRANSFORMS } from "../recipes.js";
import { choice, parsed, text } from "./fields.js";

const METHODS = [
  "standard",
  "robust",
  "minmax",
  "maxabs",
  "percentile",
  "quantile_uniform",
  "quantile_normal",
];

export function recipeFields(unset) {
  return [
    choice("method", METHODS, unset),
    choice("pre_transform", [["false", "none"], ...PRE_TRANSFORMS], unset),
    text("fill", unset ?? "mean, median or 0"),
    text("clip", unset ?? "5, or [0, null]"),
  ];
}

/** The field of `per_feature`: a row of fields for each feature that has a recipe of its own. */
export function perFeature() {
  const rows = new Set();
  const list = h("div", { class: "stack" });
  const label = "Give a feature its own recipe";
  const input = h("button", { type: "button", onclick: () => add().feature.input.focus() }, label);

  /** Options that have no field, such as `power`, are kept as they were. */
  function add(name, options = {}) {
    const feature = text("feature", "a column's name", "Feature");
    const fields = recipeFields("as above");
    feature.suggest(name);
    for (const each of fields) each.suggest(options[each.name]);
    const kept = Object.entries(options).filter(
      ([option]) => !fields.some((each) => each.name === option),
    );
    const rest = text("more", '{"power": 0.5}', "More, as JSON");
    if (kept.length) rest.suggest(Object.fromEntries(kept));
    const row = { feature, fields, rest, isSuggested: name !== undefined };
    row.element = h(
      "div",
      { class: "fields recipe-row", role: "group", "aria-label": "A feature's recipe" },
      [feature, ...fields, rest].map(({ element }) => element),
      h("button", { type: "button", class: "link", onclick: () => remove(row) }, "Remove"),
    );
    row.element.addEventListener("input", () => (row.isSuggested = false));
    rows.add(row);
    list.append(row.element);
    return row;
  }

  function remove(row) {
    rows.delete(row);
    row.element.remove();
  }

  function pairs() {
    const recipes = new Map();
    for (const { feature, fields, rest } of rows) {
      const name = feature.input.value;
      const given = fields
        .flatMap((each) => each.pairs())
        .map(([option, value]) => [option, parsed(value)]);
      const more = parsed(rest.input.value.trim() || "{}");
      if (more?.constructor !== Object)
        throw new Error(`“More” of “${name}” is not a JSON object.`);
      if (recipes.has(name))
        throw new Error(`“${name}” has two recipes in 'per_feature'. Keep one.`);
      const recipe = { ...more, ...Object.fromEntries(given) };
      if (Object.keys(recipe).length) recipes.set(name, recipe);
    }
    return recipes.size ? [["per_feature", JSON.stringify(Object.fromEntries(recipes))]] : [];
  }

  function suggest(recipes = {}) {
    for (const row of rows) if (row.isSuggested) remove(row);
    const own = new Set([...rows].map((row) => row.feature.input.value));
    for (const [name, options] of Object.entries(recipes)) if (!own.has(name)) add(name, options);
  }

  return { name: "per_feature", label, input, element: [list, h("p", input)], pairs, suggest };
}

// Cells and kinds of column that several tables share.

import { addressOf } from "../address.js";
import { h } from "../dom.js";
import { NONE, age, fixed, moment, number, ratio } from "../format.js";

/** A number in two parts, so that a table can line up the decimal points. */
function figure(text, exact) {
  const [, whole, fraction] = /^([^.e%]*)(.*)$/.exec(text);
  const kind = { [NONE]: "quiet none", "0%": "quiet" }[text];
  return h(
    "span",
    { class: kind, title: exact },
    whole,
    h("span", { class: "fraction" }, fraction),
  );
}

/** A sortable column of numbers. `write` is given the value and the row. */
export function numbers(label, value, write = (each) => number(each), hint = null) {
  const cell = (row) => figure(write(value(row), row), value(row));
  return { label, hint, kind: "number", sortBy: value, cell };
}

/** A column of numbers in which a vector shows its element that sorts highest. */
export function largest(column) {
  const size = (row) => column.sortBy(row) ?? -Infinity;
  const vectorCell = (rows) => column.cell(rows.reduce((a, b) => (size(b) > size(a) ? b : a)));
  return { ...column, vectorCell };
}

/** The same, for the element that sorts lowest. */
export function smallest(column) {
  const negated = { ...column, sortBy: (row) => -(column.sortBy(row) ?? Infinity) };
  return { ...largest(negated), sortBy: column.sortBy };
}

/** A column of signed changes, which sorts by their size. */
export function shifts(label, value, hint) {
  const column = numbers(label, value, (each) => fixed(each, 2, "exceptZero"), hint);
  return largest({ ...column, sortBy: (row) => value(row) && Math.abs(value(row)) });
}

export function ratios(label, value, hint) {
  return numbers(label, value, ratio, hint);
}

export function tag(text, kind = "") {
  return h("span", { class: `tag ${kind}` }, text);
}

/** With its pre-transform, if it has one: the statistics beside it are of that one's results. */
export function featureName({ name, categories, recipe }) {
  if (categories || !recipe.pre_transform) return name;
  return [
    name,
    " ",
    h("span", { title: "The statistics are of these values" }, tag(recipe.pre_transform)),
  ];
}

export function versionLink(id, version) {
  return h("a", { href: addressOf({ id, version }) }, `v${version}`);
}

export function when(time) {
  return h("time", { datetime: time, title: moment(time) }, age(time));
}

export function orNone(text) {
  return text ?? h("span", { class: "quiet none" }, NONE);
}

/** Users' prose, cut to a few lines. */
export function excerpt(text) {
  return text ? h("span", { class: "excerpt", title: text }, text) : null;
}

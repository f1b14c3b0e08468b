// Sets of fields, and finding those that a message speaks of.

import { h } from "../dom.js";
import { choice, names, text } from "./fields.js";

/** How a file is laid out. */
export function readingFields() {
  return [
    choice("delimiter", [[",", "comma"], [";", "semicolon"], "tab", ["|", "pipe"], "whitespace"]),
    choice("decimal", [
      [".", "point: 1.5"],
      [",", "comma: 1,5"],
    ]),
    choice("thousands", [
      ["", "none"],
      [",", "comma: 1,000"],
      [".", "point: 1.000"],
      [" ", "space: 1 000"],
      ["'", "apostrophe: 1'000"],
    ]),
    choice("header", [
      ["false", "none"],
      ["true", "one row"],
      ["2", "two rows"],
      ["3", "three rows"],
    ]),
    text("skip_rows", "lines above"),
    text("skip_footer", "lines below"),
    text("encoding", "such as cp1252"),
    text("feature_axis", "such as 1 or -1"),
    names("features"),
    names("group_by"),
  ];
}

/** Fields that are folded away until they are needed. */
export function fieldGroup(title, fields, ...below) {
  const grid = h(
    "div",
    { class: "fields" },
    fields.map(({ element }) => element),
  );
  return h("details", h("summary", title), h("div", { class: "stack" }, grid, below));
}

/** The pairs of a query. An option that is given in two places is refused: either may be meant. */
export function queryOf(fields) {
  const places = new Map();
  return fields.flatMap((each) =>
    each.pairs().map((pair) => {
      const other = places.get(pair[0]) ?? each;
      places.set(pair[0], each);
      if (other === each) return pair;
      throw new Error(`'${pair[0]}' is under both “${other.label}” and “${each.label}”. Keep one.`);
    }),
  );
}

export function reveal({ input }) {
  const group = input.closest("details");
  if (group) group.open = true;
}

export function namesOption(message, name) {
  return mentionIndex(message, name) >= 0;
}

/** Marks the fields whose options a message names, goes to the first, and gives links to them. */
export function pointOut(message, fields) {
  const place = ({ name }) => (name ? mentionIndex(message, name) : -1);
  const named = fields.filter((each) => place(each) >= 0).sort((a, b) => place(a) - place(b));
  for (const each of fields) each.input.classList.toggle("named", named.includes(each));
  if (!named.length) return null;
  named.forEach(reveal);
  named[0].input.focus();
  const link = ({ name, label, input }) => [
    " ",
    h("button", { type: "button", class: "link", onclick: () => input.focus() }, label),
    label !== name && ` is '${name}'`,
    ".",
  ];
  return h("span", { class: "note" }, "In this form:", named.map(link));
}

/** Where a message first names an option, or -1. */
function mentionIndex(message, name) {
  return message.search(`[\`']${name}[\`']|\\b${name}=`);
}

// Sets of fields, and highlighting those that an error message names.

import { h } from "../dom.js";
import { choice, names, text } from "./fields.js";

/** How a file is laid out. All are offered, since only the service can tell a file's format. */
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
    text("encoding", "e.g. cp1252"),
    text("sheet", "its name"),
    choice("orient", ["columns", "index"]),
    text("feature_axis", "e.g. 1 or -1"),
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
  const sources = new Map();
  return fields.flatMap((each) =>
    each.pairs().map((pair) => {
      const other = sources.get(pair[0]) ?? each;
      sources.set(pair[0], each);
      if (other === each) return pair;
      throw new Error(`'${pair[0]}' is under both “${other.label}” and “${each.label}”. Keep one.`);
    }),
  );
}

export function namesOption(message, name) {
  return mentionIndex(message, name) >= 0;
}

/**
 * Highlights the fields whose options a message names, and gives links to them. Of several fields
 * for one option, the first is meant.
 */
export function pointOut(message, fields, { focus = true } = {}) {
  const position = ({ name }) => (name ? mentionIndex(message, name) : -1);
  const isFirst = (each) => fields.find(({ name }) => name === each.name) === each;
  const named = fields.filter((each) => position(each) >= 0 && isFirst(each));
  if (!named.length) return null;
  named.sort((a, b) => position(a) - position(b));
  for (const { input } of named) {
    input.classList.add("named");
    input.closest("details")?.setAttribute("open", "");
  }
  if (focus) named[0].input.focus();
  const link = ({ name, label, input }) => [
    " ",
    h("button", { type: "button", class: "link", onclick: () => input.focus() }, label),
    !label.startsWith(name) && ` is '${name}'`,
    ".",
  ];
  return h("span", { class: "note" }, "In this form:", named.map(link));
}

export function clearHighlights(form) {
  for (const input of form.querySelectorAll(".named")) input.classList.remove("named");
}

/** Where a message first names an option, or -1. */
function mentionIndex(message, name) {
  return message.search(`[\`']${name}[\`']|\\b${name}=`);
}

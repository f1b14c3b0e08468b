// The options that go with a file. The service checks them; this only passes them on.

import { h } from "../dom.js";

const UNSET = "default";

// An option has `choices`, as [value, text], or is typed in; a `list` is split at commas.
const READING = [
  {
    name: "delimiter",
    choices: [[",", "comma"], [";", "semicolon"], ["tab"], ["|", "pipe"], ["whitespace"]],
  },
  {
    name: "decimal",
    choices: [
      [".", "point: 1.5"],
      [",", "comma: 1,5"],
    ],
  },
  {
    name: "thousands",
    choices: [
      ["", "none"],
      [",", "comma: 1,000"],
      [".", "point: 1.000"],
      [" ", "space: 1 000"],
      ["'", "apostrophe: 1'000"],
    ],
  },
  {
    name: "header",
    choices: [
      ["false", "none"],
      ["true", "one row"],
      ["2", "two rows"],
      ["3", "three rows"],
    ],
  },
  { name: "skip_rows", hint: "lines above" },
  { name: "skip_footer", hint: "lines below" },
  { name: "encoding", hint: "such as cp1252" },
  { name: "feature_axis", hint: "such as 1 or -1" },
  { name: "features", hint: "a, b, c", list: true },
  { name: "group_by", hint: "a column" },
];

export const FIT_OPTIONS = [
  { name: "method", choices: [["standard"], ["robust"], ["minmax"], ["maxabs"]] },
  { name: "exclude", hint: "id, target", list: true },
  { name: "missing_values", hint: "-999, -1", list: true },
  ...READING,
];

export const APPLY_OPTIONS = [
  ...READING,
  { name: "unseen_group", choices: [["error"], ["pooled"]] },
  { name: "absent", choices: [["error"], ["missing"]] },
];

export function optionFields(options) {
  const fields = options.map((option) => ({ ...option, input: inputFor(option) }));
  const others = h("textarea", {
    rows: 1,
    placeholder: "name=value, one a line",
    spellcheck: "false",
  });
  const element = h(
    "details",
    h("summary", "Options"),
    h(
      "div",
      { class: "fields" },
      fields.map(({ name, input }) => field(h("code", name), input)),
      field("Other options", others, "wide"),
    ),
  );
  return {
    element,

    /** The options that are set, as the pairs of a query. */
    query: () => [...fields.flatMap(pairsOf), ...others.value.split("\n").flatMap(pairOfLine)],

    /** Leads to the options that a message names. */
    pointOut(message) {
      const place = ({ name }) => message.search(new RegExp(`[\`']${name}[\`']|\\b${name}=`));
      for (const each of fields) each.input.classList.toggle("named", place(each) >= 0);
      const [first] = fields.filter((each) => place(each) >= 0).sort((a, b) => place(a) - place(b));
      if (!first) return;
      element.open = true;
      first.input.focus();
    },
  };
}

let fieldCount = 0;

export function field(label, input, kind = "") {
  input.id = `field-${++fieldCount}`;
  return h("div", { class: `field ${kind}` }, h("label", { for: input.id }, label), input);
}

function inputFor({ choices, hint }) {
  if (!choices) return h("input", { type: "text", placeholder: hint, spellcheck: "false" });
  const options = [[UNSET], ...choices].map(([value, text]) =>
    h("option", { value }, text ?? value),
  );
  return h("select", options);
}

function pairsOf({ name, choices, list, input }) {
  if (choices) return input.value === UNSET ? [] : [[name, input.value]];
  const isJson = /^\s*[[{]/.test(input.value);
  const values = list && !isJson ? input.value.split(",") : [input.value];
  return values.map((value) => [name, value.trim()]).filter(([, value]) => value);
}

function pairOfLine(line) {
  const [name, ...value] = line.split("=");
  return line.trim() ? [[name.trim(), value.join("=").trim()]] : [];
}

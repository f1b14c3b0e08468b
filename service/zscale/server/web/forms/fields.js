// The field of one option. It passes on what is typed, and the service checks that.
//
// A field is {name, label, element, input, pairs(), inherit(value, version)}. `pairs` are those of
// a query. `inherit` shows the value that holds if the field is left empty.

import { labelInQuery } from "../api.js";
import { h } from "../dom.js";

export const UNSET = "default";

const NUMBERS_AND_MARKS = /^[-+\d][-+\d.,;\s]*\d$/;
// "-999,9", "9 999" and "1,000,000" are one each; "-999, -1", "77 88" and "7,8,9" are several.
const BETWEEN_NUMBERS = /;|,\s|\s(?!\d{3}\b)|\d{4}\s|,[-+]|,\d{1,2},|,.*,\d{1,2}$/;
const DECIMAL_COMMA = /^-?\d+,(\d{1,2}|\d{4,})$/;
const MAX_SUGGESTIONS = 1000;

let fieldCount = 0;

export function field(label, input, kind = "") {
  input.id = `field-${++fieldCount}`;
  return h("div", { class: `field ${kind}` }, h("label", { for: input.id }, label), input);
}

/** `choices` are values, or [value, text]. */
export function choice(name, choices, unset = UNSET) {
  const options = choices.map((each) => [each].flat());
  const input = h(
    "select",
    [[UNSET, unset], ...options].map(([value, text]) => h("option", { value }, text ?? value)),
  );
  const pairs = () => (input.value === UNSET ? [] : [[name, input.value]]);
  return optionField({ name, input, pairs }, input.options[0], "text");
}

export function text(name, hint, label) {
  const input = h("input", { type: "text", placeholder: hint, spellcheck: "false" });
  const pairs = () => (input.value.trim() ? [[name, input.value.trim()]] : []);
  return optionField({ name, label, input, pairs });
}

/** One group's label for all the rows. `known` labels are suggested. */
export function label(name, known = [], title = undefined) {
  const { input, element, ...rest } = text(name, "for all rows", title);
  const suggestions = known.slice(0, MAX_SUGGESTIONS).map((value) => h("option", { value }));
  element.append(h("datalist", { id: `${input.id}-labels` }, suggestions));
  input.setAttribute("list", `${input.id}-labels`);
  const pairs = () => (input.value ? [[name, labelInQuery(input.value)]] : []);
  return { ...rest, input, element, pairs };
}

/** `initial` is the service's default, so the option is sent only when it differs from that. */
export function checkbox(name, label, note, initial = false) {
  const input = h("input", { type: "checkbox", checked: initial });
  const words = h("span", `${label}. `, h("span", { class: "quiet" }, note));
  const element = h("label", { class: "check" }, input, words);
  const pairs = () => (input.checked === input.defaultChecked ? [] : [[name, `${input.checked}`]]);
  const inherit = (value) => (input.defaultChecked = value ?? initial);
  return { name, label, input, element, pairs, inherit };
}

/** Names, one per line, since a name may hold a comma. A line may also be a JSON string. */
export function names(name) {
  const input = lineInput("one per line");
  const pairs = () => {
    const given = linesOf(input).map((line) => (isQuoted(line) ? JSON.parse(line) : line));
    if (!given.length) return [];
    return [
      [name, given.length > 1 || given[0].startsWith("[") ? JSON.stringify(given) : given[0]],
    ];
  };
  return optionField({ name, input, pairs });
}

/** Numbers or texts, one per line; or JSON on one line. */
export function values(name) {
  const input = lineInput("one per line");
  const pair = (line) => {
    if (NUMBERS_AND_MARKS.test(line) && BETWEEN_NUMBERS.test(line)) {
      throw new Error(`'${name}' has “${line}” on one line. Give each value a line of its own.`);
    }
    // As a number, it also finds the cells that spell it with more zeros.
    return [name, DECIMAL_COMMA.test(line) ? line.replace(",", ".") : line];
  };
  return optionField({ name, input, pairs: () => linesOf(input).map(pair) });
}

/** Any options, as lines of name=value. */
export function otherOptions() {
  const input = lineInput("name=value, one per line");
  const label = "Other options";
  const pair = (line) => {
    const [name, ...value] = line.split("=");
    return [name.trim(), value.join("=").trim()];
  };
  const pairs = () => linesOf(input).map(pair);
  return { label, input, element: field(label, input, "wide"), pairs };
}

/** The value of JSON text. Other text stays text, as it does in a query. */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function inWords(value) {
  if (value === false) return "none";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** `holder[property]` is the text that the field shows while it is empty. */
function optionField({ name, label, input, pairs }, holder = input, property = "placeholder") {
  const hint = holder[property];

  function inherit(value, version) {
    const isSet = value != null && value !== false && value.length !== 0;
    holder[property] = isSet ? `as v${version}: ${inWords(value)}` : hint;
  }

  const element = field(label ?? h("code", name), input);
  return { name, label: label ?? name, input, element, pairs, inherit };
}

function isQuoted(line) {
  return line.startsWith('"') && parsed(line) !== line;
}

function lineInput(placeholder) {
  return h("textarea", { rows: 1, placeholder, spellcheck: "false" });
}

function linesOf(input) {
  return input.value
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

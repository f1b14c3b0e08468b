// The field of one option. The service checks what is in it; this only passes that on.
//
// A field is {name, label, element, input, pairs(), suggest(value)}. `pairs` are those of a query.
// `suggest` fills the field in, or empties it again, unless the user has put something else there.

import { h } from "../dom.js";

const UNSET = "default";
const NUMBERS_AND_MARKS = /^[-+\d][-+\d.,;\s]*\d$/;
// "-999,9", "9 999" and "1,000,000" are one each; "-999, -1", "77 88" and "7,8,9" are several.
const BETWEEN_NUMBERS = /;|,\s|\s(?!\d{3}\b)|\d{4}\s|,[-+]|,\d{1,2},|,.*,\d{1,2}$/;
const DECIMAL_COMMA = /^-?\d+,(\d{1,2}|\d{4,})$/;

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
  return made({ name, input, pairs }, (value) => (value === undefined ? UNSET : asText(value)));
}

export function text(name, hint, label) {
  const input = h("input", { type: "text", placeholder: hint, spellcheck: "false" });
  const pairs = () => (input.value.trim() ? [[name, input.value.trim()]] : []);
  return made({ name, label, input, pairs }, (value) => asText(value ?? ""));
}

/** `checked` is the service's default, so the option is sent only when it differs from that. */
export function checkbox(name, label, note, checked = false) {
  const input = h("input", { type: "checkbox", checked });
  const words = h("span", `${label}. `, h("span", { class: "quiet" }, note));
  const element = h("label", { class: "check" }, input, words);
  const pairs = () => (input.checked === checked ? [] : [[name, String(input.checked)]]);
  return { name, label, input, element, pairs, suggest: suggester(input, "checked", Boolean) };
}

/** Names, one a line, since a name may hold a comma. */
export function names(name, hint = "a column a line") {
  const input = lineInput(hint);
  const pairs = () => {
    const given = linesOf(input).map((line) => (isQuoted(line) ? JSON.parse(line) : line));
    if (!given.length) return [];
    return [
      [name, given.length > 1 || given[0].startsWith("[") ? JSON.stringify(given) : given[0]],
    ];
  };
  const line = (each) => (/^["\s]|\s$|[\r\n]|^$/.test(each) ? JSON.stringify(each) : each);
  return made({ name, input, pairs }, (value = []) => [value].flat().map(line).join("\n"));
}

/** Numbers or texts, one a line; or JSON on one line. */
export function values(name) {
  const input = lineInput("a value a line");
  const pair = (line) => {
    if (NUMBERS_AND_MARKS.test(line) && BETWEEN_NUMBERS.test(line)) {
      throw new Error(`'${name}' has “${line}” on one line. Give each value a line of its own.`);
    }
    // As a number, it also finds the cells that spell it with more zeros.
    return [name, DECIMAL_COMMA.test(line) ? line.replace(",", ".") : line];
  };
  const written = (value = []) =>
    (Array.isArray(value) ? value : [value]).map((each) => JSON.stringify(each)).join("\n");
  return made({ name, input, pairs: () => linesOf(input).map(pair) }, written);
}

/** Any options, as lines of name=value. `suggest` takes an object of them. */
export function otherOptions() {
  const input = lineInput("name=value, one a line");
  const label = "Other options";
  const pair = (line) => {
    const [name, ...value] = line.split("=");
    return [name.trim(), value.join("=").trim()];
  };
  let suggested = [];

  function suggest(options) {
    const own = linesOf(input).filter((line) => !suggested.includes(line));
    suggested = Object.entries(options)
      .filter(([name]) => !own.some((line) => pair(line)[0] === name))
      .map(([name, value]) => `${name}=${asText(value)}`);
    input.value = [...own, ...suggested].join("\n");
    input.rows = Math.max(1, linesOf(input).length);
  }

  const pairs = () => linesOf(input).map(pair);
  return { label, input, element: field(label, input, "wide"), pairs, suggest };
}

/** The value of JSON text. Other text stays text, as it does in a query. */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function made({ name, label, input, pairs }, written) {
  const element = field(label ?? h("code", name), input);
  return {
    name,
    label: label ?? name,
    input,
    element,
    pairs,
    suggest: suggester(input, "value", written),
  };
}

function suggester(input, property, written) {
  let untouched = input[property];
  return (value) => {
    if (input[property] === untouched) untouched = input[property] = written(value);
  };
}

function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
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

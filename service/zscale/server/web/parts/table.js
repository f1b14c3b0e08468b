// A table that sorts and filters any number of rows, and draws one page of them.

import { h, setChildren } from "../dom.js";
import { byName, number } from "../format.js";

const PAGE_ROWS = 50;

/**
 * A column is {label, cell(row), kind?, hint?, sortBy(row)?}; the first one heads its row.
 * `textOf(row)` is what a search looks in.
 */
export function table({ label, columns, rows, textOf, search = "" }) {
  let order = null; // {column, sign}
  let found;
  let page = 0;

  const headings = columns.map(heading);
  const body = h("tbody");
  const grid = h("table", { "aria-label": label }, h("thead", h("tr", headings)), body);
  const status = h("span", { class: "quiet", role: "status" });
  const [back, forth] = [
    ["Previous", -1],
    ["Next", 1],
  ].map(([text, step]) => h("button", { type: "button", onclick: () => turn(step) }, text));
  const pager = h("div", { class: "pager" }, status, back, forth);
  const element = h("div", h("div", { class: "scroller" }, grid), pager);

  function heading(column) {
    const content = column.sortBy
      ? h("button", { type: "button", onclick: () => sortBy(column) }, column.label)
      : column.label;
    return h("th", { scope: "col", class: column.kind, title: column.hint }, content);
  }

  function sortBy(column) {
    const first = column.kind === "number" ? -1 : 1;
    if (order?.column !== column) order = { column, sign: first };
    else order = order.sign === first ? { column, sign: -first } : null;
    columns.forEach((each, place) => {
      const direction = order?.sign > 0 ? "ascending" : "descending";
      headings[place].ariaSort = each === order?.column ? direction : null;
    });
    select();
  }

  function select() {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (text) => words.every((word) => text.includes(word));
    found = words.length ? rows.filter((row) => matches(textOf(row).toLowerCase())) : rows;
    if (order) found = sorted(found, order.column.sortBy, order.sign);
    page = 0;
    draw();
  }

  function turn(step) {
    page += step;
    draw();
    if ((step > 0 ? forth : back).disabled) (step > 0 ? back : forth).focus();
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
  }

  function draw() {
    const start = page * PAGE_ROWS;
    const end = Math.min(start + PAGE_ROWS, found.length);
    setChildren(
      body,
      found.slice(start, end).map((row) => tableRow(columns, row)),
    );
    alignFractions(body, headings);
    back.hidden = forth.hidden = found.length <= PAGE_ROWS;
    back.disabled = page === 0;
    forth.disabled = end === found.length;
    const range = `${number(start + 1)}–${number(end)} of ${number(found.length)}`;
    status.textContent = found.length ? (back.hidden ? "" : range) : "Nothing matches.";
  }

  select();
  return {
    element,
    filter(text) {
      search = text;
      select();
    },
  };
}

export function tableRow(columns, row) {
  return h(
    "tr",
    columns.map(({ label, kind, cell }, place) =>
      place
        ? h("td", { class: kind, "data-label": label }, cell(row))
        : h("th", { scope: "row" }, cell(row)),
    ),
  );
}

export function searchBox(label, onSearch, value) {
  const oninput = (event) => onSearch(event.target.value);
  return h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput });
}

/** Rows without a value come last, in either direction. */
function sorted(rows, valueOf, sign) {
  return rows
    .map((row) => [valueOf(row), row])
    .sort(([a], [b]) => {
      if (a == null || b == null) return (a == null) - (b == null);
      return sign * (typeof a === "string" ? byName(a, b) : (a > b) - (a < b));
    })
    .map(([, row]) => row);
}

/** Gives each fraction the width of the widest in its column, which lines the points up. */
function alignFractions(body, headings) {
  headings.forEach((heading, place) => {
    const fractions = [...body.querySelectorAll(`td:nth-child(${place + 1}) .fraction`)];
    const widest = Math.max(0, ...fractions.map(({ textContent }) => widthInDigits(textContent)));
    for (const each of [heading, ...fractions]) each.style.setProperty("--fraction", `${widest}ch`);
  });
}

function widthInDigits(text) {
  return text.length - 0.4 * text.includes(".") + 0.7 * text.includes("%");
}

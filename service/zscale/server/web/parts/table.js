// A table that sorts and filters any number of rows, and draws one page of them.

import { viewState } from "../address.js";
import { h, setChildren } from "../dom.js";
import { byName, folded, number } from "../format.js";

/**
 * A column is {label, cell(row), kind?, hint?, sortBy(row)?}; the first one heads its row.
 * Columns may be nested, and false ones are left out. The table's `redraw()` makes its cells again.
 * A row with `elements` is a vector, which expands to them. Its own cells are a column's
 * `vectorCell(elements)`, and it sorts as its first element in that order does.
 * `search` is a `searchBox`. It looks in `textsOf(row)`, and puts exact matches first.
 */
export function table({ label, columns, rows, search, textsOf = nameOf, pageRows = 50 }) {
  columns = columns.flat().filter(Boolean);
  let { order, page = 0 } = viewState.get(label) ?? {}; // an order is {by: a column's label, sign}
  let found;
  const expanded = new Set();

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
    if (order?.by !== column.label) order = { by: column.label, sign: first };
    else order = order.sign === first ? { ...order, sign: -first } : null;
    restart();
  }

  function restart() {
    page = 0;
    viewState.set(label, { order, page });
    select();
  }

  function select() {
    const sorting = columns.find((column) => column.label === order?.by);
    const direction = order?.sign > 0 ? "ascending" : "descending";
    columns.forEach(
      (each, index) => (headings[index].ariaSort = each === sorting ? direction : null),
    );
    const inOrder = (these) =>
      sorting ? sorted(these, (row) => sorting.sortBy(firstOf(row)), order.sign) : these;
    const firstOf = (row) => (row.elements ? inOrder(row.elements)[0] : row);
    const flattened = () => rows.flatMap((row) => row.elements ?? row);
    found = inOrder(search?.value ? matching(flattened(), textsOf, search.value) : rows).flatMap(
      (row) => (expanded.has(row) ? [row, ...inOrder(row.elements)] : row),
    );
    if (page * pageRows >= found.length) page = 0;
    draw();
  }

  function turn(step) {
    page += step;
    viewState.set(label, { order, page });
    draw();
    if ((step > 0 ? forth : back).disabled) (step > 0 ? back : forth).focus();
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
  }

  function draw() {
    const start = page * pageRows;
    const end = Math.min(start + pageRows, found.length);
    setChildren(
      body,
      found
        .slice(start, end)
        .map((row) => (row.elements ? vectorRow(row) : tableRow(columns, row))),
    );
    alignFractions(body, headings);
    back.hidden = forth.hidden = found.length <= pageRows;
    back.disabled = page === 0;
    forth.disabled = end === found.length;
    const range = `${number(start + 1)}–${number(end)} of ${number(found.length)}`;
    status.textContent = found.length ? (back.hidden ? "" : range) : "Nothing matches.";
  }

  function vectorRow(vector) {
    const { name, elements } = vector;
    const attributes = {
      type: "button",
      class: "link expander",
      "aria-expanded": `${expanded.has(vector)}`,
    };
    const heading = [
      h("button", { ...attributes, onclick: toggle }, name),
      h("span", { class: "note" }, `vector of ${number(elements.length)}`),
    ];

    function toggle() {
      const index = row.sectionRowIndex;
      if (!expanded.delete(vector)) expanded.add(vector);
      select();
      body.rows[index].querySelector("button").focus();
    }

    const cells = columns.map((column, index) => ({
      ...column,
      cell: () => (index ? column.vectorCell?.(elements) : heading),
    }));
    const row = tableRow(cells, vector);
    return row;
  }

  if (search) search.oninput = restart;
  select();
  return Object.assign(element, { redraw: draw });
}

/** A short table under a heading, with its own search. */
export function section(label, content) {
  const search = searchBox(`Filter ${label.toLowerCase()}`);
  return [
    h("div", { class: "title" }, h("h2", label), search),
    table({ label, search, pageRows: 20, ...content }),
  ];
}

function nameOf(row) {
  return [row.name];
}

function tableRow(columns, row) {
  return h(
    "tr",
    columns.map(({ label, kind, cell }, index) =>
      index
        ? h("td", { class: kind, "data-label": label }, cell(row))
        : h("th", { scope: "row" }, cell(row)),
    ),
  );
}

export function searchBox(label, value = viewState.get(label)) {
  const oninput = (event) => viewState.set(label, event.target.value);
  return h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput });
}

/** The rows that have every word. Those with the search as one of their texts come first. */
function matching(rows, textsOf, search) {
  const wanted = folded(search);
  const words = wanted.split(/\s+/);
  const matches = rows.flatMap((row) => {
    const texts = textsOf(row).map((text) => folded(text ?? ""));
    if (!words.every((word) => texts.some((text) => text.includes(word)))) return [];
    return { row, rank: texts.includes(wanted) ? texts.indexOf(wanted) : null };
  });
  return sorted(matches, ({ rank }) => rank, 1).map(({ row }) => row);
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
  headings.forEach((heading, index) => {
    const fractions = [...body.querySelectorAll(`td:nth-child(${index + 1}) .fraction`)];
    const widest = Math.max(0, ...fractions.map(({ textContent }) => widthInDigits(textContent)));
    for (const each of [heading, ...fractions]) each.style.setProperty("--fraction", `${widest}ch`);
  });
}

function widthInDigits(text) {
  return text.length - 0.4 * text.includes(".") + 0.7 * text.includes("%");
}

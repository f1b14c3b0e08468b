// The columns that a dry run found in a file, with lists to pick each one's role and recipe.

import { h, setChildren } from "../dom.js";
import { counted } from "../format.js";
import { orNone } from "../parts/cells.js";
import { warnings } from "../parts/messages.js";
import { searchBox, table } from "../parts/table.js";
import { leafColumns, ownValue } from "../statistics.js";
import { UNSET, inWords, parsed } from "./fields.js";
import { CHOICES } from "./recipe.js";

const ROLES = {
  numeric: "numeric feature",
  categorical: "categorical feature",
  group: "group",
  weight: "weight",
  passthrough: "pass through",
};
// For each role that has a recipe, its options by the heading that they stand under.
const RECIPES = {
  numeric: { Method: "method", "Pre-transform": "pre_transform", Fill: "fill", Clip: "clip" },
  categorical: { Method: "categorical", Fill: "fill" },
};
const LABEL_FILLS = [
  ["false", "none"],
  ["median", "most frequent"],
];
const PAGE_ROWS = 20;

/** What the user picks outlasts a new preview, for the columns that are still there. */
export function columnPicker() {
  const element = h("div", { class: "stack" });
  const search = searchBox("Filter columns", "");
  const picks = new Map(); // by a column's name: {role, recipe}
  const lists = new Map(); // by a column's name: its visible recipe lists, by option
  let columns = [];
  let drawTable = () => {};

  const pickOf = ({ name }) => picks.get(name) ?? picks.set(name, { recipe: {} }).get(name);
  const roleOf = (column) => (!isFixed(column) && pickOf(column).role) || column.role;
  const withRole = (...roles) => columns.filter((column) => roles.includes(roleOf(column)));

  /** `description` is the answer of a dry run without the picks, or null to show nothing. */
  function show(description) {
    columns = description ? columnsOf(description) : [];
    if (!description) return setChildren(element);
    const headings = Object.keys(RECIPES.numeric);
    const content = [
      { label: "Column", cell: nameCell },
      { label: "Role", kind: "control", cell: roleList },
      headings.map((label) => ({ label, kind: "control", cell: (row) => recipeList(row, label) })),
    ];
    const grid = table({
      label: "Columns",
      columns: content,
      rows: columns,
      search,
      pageRows: PAGE_ROWS,
    });
    drawTable = grid.redraw;
    const size = `${counted(description.n_samples, "sample")}, ${counted(columns.length, "column")}`;
    setChildren(
      element,
      h(
        "div",
        { class: "title" },
        h("h3", size),
        (columns.length > PAGE_ROWS || search.value) && search,
      ),
      warnings(description.warnings),
      grid,
    );
  }

  function roleList(column) {
    if (isFixed(column)) return ROLES[column.role];
    const select = list(`Role of ${column.name}`, Object.entries(ROLES), roleOf(column), (role) => {
      picks.set(column.name, { role: role === column.role ? undefined : role, recipe: {} });
      drawTable();
      lists.get(column.name).role.focus();
    });
    lists.set(column.name, { role: select });
    return select;
  }

  function recipeList(column, heading) {
    const role = roleOf(column);
    const option = RECIPES[role]?.[heading];
    if (!option) return orNone(null);
    const { recipe } = pickOf(column);
    const choices = role === "categorical" && option === "fill" ? LABEL_FILLS : CHOICES[option];
    const inherited = role === column.role ? column.recipe?.[option] : undefined;
    const unset = [UNSET, inherited === undefined ? "default" : `${inWords(inherited)}, as before`];
    // A column that the user makes categorical has no default encoding.
    const hasDefault = option !== "categorical" || column.role === role;
    const all = hasDefault ? [unset, ...choices] : choices;
    const select = list(`${option} of ${column.name}`, all, recipe[option], (value) => {
      if (value === UNSET) delete recipe[option];
      else recipe[option] = value;
    });
    lists.get(column.name)[option] = select;
    return select;
  }

  /** The options that turn the previewed roles into the picked ones. */
  function rolePairs() {
    const changed = columns.filter((column) => roleOf(column) !== column.role);
    const names = (these) => these.map(({ name }) => name);
    const options = {};
    if (changed.some((column) => roleOf(column) === "group")) options.group_by = withRole("group");
    // `per_feature` can make a column categorical, but only `features` brings back any other.
    const needsListing = (column) =>
      column.role === "passthrough" &&
      (roleOf(column) === "numeric" ||
        (roleOf(column) === "categorical" && column.reason === "excluded"));
    if (changed.some(needsListing)) options.features = withRole("numeric", "categorical");
    else if (
      changed.some((column) => roleOf(column) === "passthrough" || column.reason === "excluded")
    ) {
      const isChosen = (column) => changed.includes(column) || column.reason === "excluded";
      options.exclude = withRole("passthrough").filter(isChosen);
    }
    const pairs = Object.entries(options).map(([name, these]) => [
      name,
      JSON.stringify(names(these)),
    ]);
    if (!changed.some((column) => roleOf(column) === "weight")) return pairs;
    return [...pairs, ...names(withRole("weight")).map((name) => ["weight_column", name])];
  }

  function recipePairs() {
    const entries = withRole("numeric", "categorical").flatMap((column) => {
      const picked = Object.entries(pickOf(column).recipe).map(([option, value]) => [
        option,
        parsed(value),
      ]);
      const recipe = Object.fromEntries(picked);
      if (roleOf(column) === "categorical" && column.role !== "categorical") {
        recipe.categorical ??= CHOICES.categorical[0];
      }
      if (roleOf(column) === "numeric" && column.role !== "numeric") recipe.categorical = false;
      return Object.keys(recipe).length ? [[column.name, recipe]] : [];
    });
    return entries.length ? [["per_feature", JSON.stringify(Object.fromEntries(entries))]] : [];
  }

  /** For `pointOut`: the lists in which an option is picked for a column that `message` quotes. */
  function fieldsNamedIn(message) {
    const quoted = (name) =>
      [`'${name}'`, `"${name}"`, `'${name}[`].some((each) => message.includes(each));
    return columns
      .filter(({ name }) => quoted(name))
      .flatMap((column) =>
        Object.keys({ ...column.recipe, ...pickOf(column).recipe }).map((option) => ({
          name: option,
          label: `${option} of ${column.name}`,
          get input() {
            if (!lists.get(column.name)?.role?.isConnected) {
              search.value = column.name;
              search.oninput();
            }
            return lists.get(column.name)[option] ?? lists.get(column.name).role;
          },
        })),
      );
  }

  const hasPicks = () =>
    [...picks.values()].some(({ role, recipe }) => role || Object.keys(recipe).length);
  const pairs = () => [...rolePairs(), ...recipePairs()];
  return {
    label: "the table of columns",
    element,
    show,
    hasPicks,
    pairs,
    rolePairs,
    fieldsNamedIn,
  };
}

/** The columns, with a feature's role split by its kind, and with the recipe that it inherits. */
function columnsOf(description) {
  const { features, categories, options } = description;
  return leafColumns(description).map((column) => {
    const { name, type, role } = column;
    const kind = ownValue(categories, name) ? "categorical" : "numeric";
    const feature = type === "vector" ? features.find((each) => each.startsWith(`${name}[`)) : name;
    const recipe = ownValue(options.per_feature, feature);
    return { ...column, role: role === "feature" ? kind : role, recipe };
  });
}

/** The options of the call or of the version gave it its role, so only they can change that. */
function isFixed({ role }) {
  return role === "group" || role === "weight";
}

function nameCell({ name, type, unit, reason }) {
  const facts = [type, unit && `in ${unit}`, ![type, "not_numeric"].includes(reason) && reason];
  return [name, h("span", { class: "note" }, facts.filter(Boolean).join(", "))];
}

/** `choices` are values, or [value, text]. */
function list(label, choices, chosen, onPick) {
  const options = choices
    .map((each) => [each].flat())
    .map(([value, text]) => h("option", { value, selected: value === chosen }, text ?? value));
  return h(
    "select",
    { "aria-label": label, onchange: ({ target }) => onPick(target.value) },
    options,
  );
}

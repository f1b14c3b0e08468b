// All the datasets that the caller may read.

import { addressOf, remember } from "../address.js";
import { allDatasets } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { excerpt, numbers, orNone, tag, when } from "../parts/cells.js";
import { snippet } from "../parts/code.js";
import { searchBox, table } from "../parts/table.js";
import { firstFit } from "../snippets.js";
import { fitting } from "./fit.js";

const COLUMNS = [
  {
    label: "Dataset",
    sortBy: (item) => item.dataset_id,
    cell: ({ dataset_id: id, description }) => [
      h("a", { href: addressOf({ id }) }, id),
      excerpt(description),
    ],
  },
  numbers(
    "Latest",
    (item) => item.latest_version,
    (version) => `v${version}`,
  ),
  { label: "Aliases", kind: "tags", cell: aliases },
  numbers("Features", (item) => item.n_features),
  numbers("Samples", (item) => item.n_samples),
  { label: "Author", sortBy: (item) => item.created_by, cell: (item) => orNone(item.created_by) },
  {
    label: "Updated",
    kind: "time",
    sortBy: (item) => -Date.parse(item.created_at),
    cell: (item) => when(item.created_at),
  },
];

export async function catalogue({ search }) {
  const items = await allDatasets();
  const fit = fitting();
  const content = items.length ? listing(items, search, fit.element) : welcome(fit.element);
  return { title: "Datasets", element: h("div", { class: "stack" }, content), takeFile: fit.take };
}

function listing(items, search, dropZone) {
  const datasets = table({ label: "Datasets", columns: COLUMNS, rows: items, textOf, search });
  const onSearch = (text) => {
    datasets.filter(text);
    remember({ search: text });
  };
  const heading = h(
    "header",
    { class: "title" },
    h("h1", "Datasets"),
    searchBox(`Search ${counted(items.length, "dataset")}`, onSearch, search),
  );
  return [heading, dropZone, datasets.element];
}

function welcome(dropZone) {
  return [
    h("h1", "No datasets yet"),
    h(
      "p",
      { class: "lead" },
      "Fit one, and everyone who uses it gets the same standardized numbers.",
    ),
    snippet("From a terminal", firstFit()),
    dropZone,
  ];
}

function aliases({ dataset_id: id, aliases }) {
  return Object.entries(aliases).map(([alias, version]) =>
    h("a", { href: addressOf({ id, version: alias }) }, tag(`${alias} → v${version}`)),
  );
}

function textOf(item) {
  return [item.dataset_id, item.description, item.created_by, ...Object.keys(item.aliases)].join(
    " ",
  );
}

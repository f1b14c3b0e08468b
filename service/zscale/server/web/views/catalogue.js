// All the datasets that the caller may read.

import { addressOf, remember } from "../address.js";
import { get, list, request } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted } from "../format.js";
import { excerpt, numbers, orNone, tag, when } from "../parts/cells.js";
import { snippet } from "../parts/code.js";
import { failure } from "../parts/messages.js";
import { searchBox, table } from "../parts/table.js";
import { firstFit } from "../snippets.js";
import { fitForm } from "./fit.js";

const DRIFTED = /^zscale_drifted\{dataset_id="([^"]+)",version="(\d+)"\} 1/gm;

const COLUMNS = [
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
  const [items, rights] = await Promise.all([list("datasets"), get("key")]);
  const fit = rights.may_fit ? fitForm() : null;
  let content;
  if (items.length) content = listing(items, search, fit?.element);
  else
    content = rights.name === null ? welcome(fit.element) : nothingReadable(rights, fit?.element);
  return { title: "Datasets", element: h("div", { class: "stack" }, content), takeFile: fit?.take };
}

function listing(rows, text = "", dropZone) {
  const search = searchBox(`Search ${counted(rows.length, "dataset")}`, text);
  search.addEventListener("input", () => remember({ search: search.value }));
  const errorSlot = h("div");
  const drifted = driftedVersions().catch((error) => {
    setChildren(errorSlot, failure(new Error(`Drift is not marked. ${error.message}`)));
    return [];
  });
  const cell = (item) => nameCell(item, drifted);
  const columns = [{ label: "Dataset", sortBy: (item) => item.dataset_id, cell }, COLUMNS];
  return [
    h("header", { class: "title" }, h("h1", "Datasets"), search),
    dropZone,
    errorSlot,
    table({ label: "Datasets", columns, rows, search, textsOf }),
  ];
}

/** {id, version} for each version whose current traffic has drifted. */
async function driftedVersions() {
  const gauges = await (await request("GET", "metrics/drift")).text();
  return [...gauges.matchAll(DRIFTED)].map(([, id, version]) => ({ id, version }));
}

/** The marks come later, so that the list does not wait for every monitor's verdict. */
function nameCell({ dataset_id: id, description }, drifted) {
  const marks = h("span");
  const mark = ({ version }) =>
    h(
      "a",
      { href: addressOf({ id, tab: "traffic", version, scope: "version" }) },
      tag(`v${version} drifted`, "alert"),
    );
  drifted.then((all) => setChildren(marks, all.filter((each) => each.id === id).map(mark)));
  return [h("a", { href: addressOf({ id }) }, id), marks, excerpt(description)];
}

/** A key sees only the datasets that it covers, so there may well be others. */
function nothingReadable({ name, may_read: mayRead }, dropZone) {
  const reason = mayRead ? "covers no dataset that exists" : "may not read any dataset";
  const remedy = dropZone ? "Fit one below, or ask" : "Ask";
  return [
    h("h1", "No datasets for this key"),
    h("p", { class: "lead" }, `The key “${name}” ${reason}. ${remedy} for a key that covers more.`),
    dropZone,
  ];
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

function textsOf(item) {
  return [item.dataset_id, ...Object.keys(item.aliases), item.description, item.created_by];
}

// A dataset's aliases, versions and history.

import { addressOf } from "../address.js";
import { get } from "../api.js";
import { h, setChildren } from "../dom.js";
import { moment } from "../format.js";
import { excerpt, numbers, orNone, tag, when } from "../parts/cells.js";
import { awaited, failure } from "../parts/messages.js";
import { tableRow } from "../parts/table.js";

const PAGE_ROWS = 25;

const AUTHOR = { label: "Author", cell: (item) => orNone(item.created_by) };
const DEEDS = {
  fit: ({ version }) => `Fitted v${version}`,
  append: ({ version }) => `Appended data, making v${version}`,
  import: ({ version }) => `Imported v${version}`,
  set_alias: ({ alias, version, previous_version: previous }) =>
    previous
      ? `Moved ${alias} from v${previous} to v${version}`
      : `Pointed ${alias} at v${version}`,
  delete_alias: ({ alias, previous_version: previous }) => `Removed ${alias} from v${previous}`,
  delete_version: ({ version }) => `Deleted v${version}`,
  prune: ({ version }) => `Pruned v${version}`,
  delete_dataset: () => "Deleted the dataset",
};
const HISTORY = [
  { label: "Change", cell: (item) => DEEDS[item.action](item) },
  AUTHOR,
  { label: "Time", kind: "time", cell: (item) => moment(item.created_at) },
];

export function versions({ version: shown, listing }, { id }) {
  const link = (version, content) => h("a", { href: addressOf({ id, version }) }, content);
  const comparison = ({ version }) => {
    if (version === shown.version) return h("span", { class: "quiet" }, "shown");
    const href = addressOf({ id, tab: "compare", version: shown.version, against: version });
    return h("a", { href, "aria-label": `Compare with v${version}` }, "Compare");
  };
  const columns = [
    {
      label: "Version",
      cell: (item) => [link(item.version, `v${item.version}`), excerpt(item.description)],
    },
    { label: "Aliases", kind: "tags", cell: (item) => item.aliases.map((alias) => tag(alias)) },
    { label: "Method", cell: (item) => item.method },
    numbers("Features", (item) => item.n_features),
    numbers("Samples", (item) => item.n_samples),
    AUTHOR,
    { label: "Created", kind: "time", cell: (item) => when(item.created_at) },
    { label: "Changes", cell: comparison },
  ];
  const aliases = Object.entries(listing.aliases).map(([alias, version]) =>
    link(version, tag(`${alias} → v${version}`)),
  );
  return [
    aliases.length > 0 &&
      h("p", { class: "tags" }, h("span", { class: "quiet" }, "Aliases"), aliases),
    awaited(growingTable("Versions", `datasets/${id}/versions`, columns)),
    h("h2", "History"),
    awaited(growingTable("History", `datasets/${id}/history`, HISTORY)),
  ];
}

/** The newest items of a list, with a button that fetches older ones. */
async function growingTable(label, path, columns) {
  const body = h("tbody");
  const complaints = h("div");
  const more = h("button", { type: "button", onclick: older }, "Show older");
  let cursor;
  let isLoading = false;

  async function extend() {
    const page = await get(path, { limit: PAGE_ROWS, cursor });
    body.append(...page.items.map((item) => tableRow(columns, item)));
    cursor = page.next_cursor;
    more.hidden = !cursor;
  }

  async function older() {
    if (isLoading) return;
    isLoading = true;
    setChildren(complaints, await extend().catch(failure));
    isLoading = false;
  }

  await extend();
  const headings = columns.map((column) =>
    h("th", { scope: "col", class: column.kind }, column.label),
  );
  const grid = h("table", { "aria-label": label }, h("thead", h("tr", headings)), body);
  return [
    h("div", h("div", { class: "scroller" }, grid), h("div", { class: "pager" }, more)),
    complaints,
  ];
}

// A dataset's aliases, versions and history.

import { addressOf } from "../address.js";
import { list } from "../api.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { excerpt, numbers, orNone, tag, versionLink, when } from "../parts/cells.js";
import { awaited } from "../parts/messages.js";
import { section, table } from "../parts/table.js";

const AUTHOR = { label: "Author", cell: (item) => orNone(item.created_by) };
const ACTIONS = {
  fit: ({ version }) => `Fitted v${version}`,
  append: ({ version }) => `Appended data, making v${version}`,
  import: ({ version }) => `Imported v${version}`,
  set_alias: ({ alias, version, previous_version: previous }) =>
    previous
      ? `Moved ${alias} from v${previous} to v${version}`
      : `Pointed ${alias} at v${version}`,
  rollback: ({ alias, version }) => `Rolled ${alias} back to v${version}`,
  delete_alias: ({ alias, previous_version: previous }) => `Removed ${alias} from v${previous}`,
  delete_version: ({ version }) => `Deleted v${version}`,
  delete_partition: ({ version }) => `Removed a partition, making v${version}`,
  prune: ({ version }) => `Pruned v${version}`,
  delete_dataset: () => "Deleted the dataset",
};
const PARTITION_CHANGES = { added: "Added", replaced: "Replaced", removed: "Removed" };

export function versions({ version: shown }, { id }) {
  const lists = Promise.all(["versions", "history"].map((each) => list(`datasets/${id}/${each}`)));
  return awaited(
    lists.then(([items, history]) => [
      aliasTable(id, items, history),
      versionTable(id, items, shown.version),
      historyTable(history),
    ]),
  );
}

/** The targets come from the list of versions below, so the two tables cannot disagree. */
function aliasTable(id, items, history) {
  const rows = items.flatMap(({ version, aliases }) =>
    aliases.map((alias) => {
      const isMove = (each) => each.alias === alias && each.version === version;
      return { ...history.find(isMove), alias, version };
    }),
  );
  const columns = [
    { label: "Alias", cell: (row) => [tag(row.alias), excerpt(row.note)] },
    { label: "Points at", cell: (row) => versionLink(id, row.version) },
    { label: "Before", cell: ({ previous_version: before }) => orNone(before && `v${before}`) },
    { ...AUTHOR, label: "Moved by" },
    { label: "Moved", kind: "time", cell: (row) => orNone(row.created_at && when(row.created_at)) },
  ];
  return rows.length > 0 && table({ label: "Aliases", columns, rows });
}

function versionTable(id, rows, shown) {
  const comparison = ({ version }) => {
    if (version === shown) return h("span", { class: "quiet" }, "shown");
    const href = addressOf({ id, tab: "compare", version: shown, against: version });
    return h("a", { href, "aria-label": `Compare with v${version}` }, "Compare");
  };
  const columns = [
    {
      label: "Version",
      cell: (item) => [versionLink(id, item.version), excerpt(item.description)],
    },
    { label: "Aliases", kind: "tags", cell: (item) => item.aliases.map((alias) => tag(alias)) },
    { label: "Method", cell: (item) => item.method },
    numbers("Features", (item) => item.n_features),
    numbers("Samples", (item) => item.n_samples),
    AUTHOR,
    { label: "Created", kind: "time", cell: (item) => when(item.created_at) },
    { label: "Changes", cell: comparison },
  ];
  const textsOf = (item) => [
    `v${item.version}`,
    ...item.aliases,
    item.description,
    item.created_by,
  ];
  return section("Versions", { columns, rows, textsOf });
}

function historyTable(rows) {
  const columns = [
    { label: "Change", cell: (item) => [inWords(item), excerpt(item.note)] },
    AUTHOR,
    { label: "Time", kind: "time", cell: (item) => moment(item.created_at) },
  ];
  const textsOf = (item) => [
    [inWords(item), item.note, item.created_by, moment(item.created_at)].join(" "),
  ];
  return section("History", { columns, rows, textsOf });
}

function inWords(item) {
  const { partition, partition_change: change, version } = item;
  if (!partition) return ACTIONS[item.action](item);
  return `${PARTITION_CHANGES[change]} the partition ${partition}, making v${version}`;
}

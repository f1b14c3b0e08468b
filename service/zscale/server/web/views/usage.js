// Which keys have used which versions.

import { viewState } from "../address.js";
import { list } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted } from "../format.js";
import { numbers, tag, versionLink, when } from "../parts/cells.js";
import { awaited, empty } from "../parts/messages.js";
import { choicePicker } from "../parts/pickers.js";
import { searchBox, table } from "../parts/table.js";

const DAYS = [1, 7, 30, 90].map((days) => [String(days), counted(days, "day")]);
const COUNTED =
  "Calls to transform, inverse, drift and export. The use of a pulled scaler is not seen.";

export function usage({ listing }, { id }) {
  const aliasesOf = (version) =>
    Object.keys(listing.aliases).filter((alias) => listing.aliases[alias] === version);
  const columns = [
    { label: "Version", sortBy: (row) => row.version, cell: (row) => versionLink(id, row.version) },
    {
      label: "Aliases",
      kind: "tags",
      cell: (row) => aliasesOf(row.version).map((alias) => tag(alias)),
    },
    {
      label: "Key",
      sortBy: (row) => row.key_name,
      cell: (row) => row.key_name ?? h("i", "no key"),
    },
    numbers("Calls", (row) => row.calls),
    {
      label: "Last used",
      kind: "time",
      sortBy: (row) => -Date.parse(row.last_used_at),
      cell: (row) => when(row.last_used_at),
    },
  ];
  const textsOf = (row) => [`v${row.version}`, row.key_name, ...aliasesOf(row.version)];
  const search = searchBox("Filter usage");
  const content = h("div");

  function show(days) {
    const drawn = (rows) =>
      rows.length
        ? table({ label: "Usage", columns, rows, search, textsOf })
        : empty("No version was called in this time.");
    setChildren(content, awaited(list(`datasets/${id}/usage`, { days }).then(drawn)));
  }

  const chosen = viewState.get("days") ?? "30";
  const picker = choicePicker("In the last", DAYS, chosen, (days) => {
    viewState.set("days", days);
    show(days);
  });
  show(chosen);
  return [
    h("div", { class: "toolbar" }, picker, h("p", { class: "hint" }, COUNTED), search),
    content,
  ];
}

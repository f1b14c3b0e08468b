// One version of a dataset: what it is, and the tabs that look into it.

import { addressOf, go, remember } from "../address.js";
import { findDataset, get } from "../api.js";
import { h, setChildren } from "../dom.js";
import { number } from "../format.js";
import { when } from "../parts/cells.js";
import { failure } from "../parts/messages.js";
import { versionPicker } from "../parts/pickers.js";
import { groupsOf } from "../statistics.js";
import { code } from "./code.js";
import { compare } from "./compare.js";
import { features } from "./features.js";
import { trying } from "./file.js";
import { versions } from "./versions.js";

const RECENT_VERSIONS = 200;

export async function dataset(start) {
  const { id } = start;
  const [version, listing, page] = await Promise.all([
    get(`datasets/${id}`, { version: start.version }),
    findDataset(id),
    get(`datasets/${id}/versions`, { limit: RECENT_VERSIONS }),
  ]);
  const known = { version, listing, recent: page.items.map((item) => item.version) };
  const groups = groupsOf(version);
  const file = trying(version); // made once, so that a report outlasts a look at another tab
  const tabs = [
    { name: "Features", tab: undefined, content: features },
    { name: "Versions", tab: "versions", content: versions },
    { name: "Compare", tab: "compare", content: compare },
    { name: "Try a file", tab: "file", content: () => file.element },
    { name: "Code", tab: "code", content: code },
  ].map((each) => ({ ...each, link: h("a", each.name) }));
  const panel = h("div", { class: "stack" });
  let place;

  function settle(next) {
    place = { ...next, version: version.version }; // links stay with the version on show
    for (const { tab, link } of tabs) {
      link.href = addressOf({ ...place, tab, against: tab === place.tab && place.against });
      link.ariaCurrent = tab === place.tab ? "page" : null;
    }
  }

  function choose(changes) {
    settle({ ...place, ...changes });
    remember(place);
  }

  function open(next) {
    const isLost = Boolean(next.group) && !groups.includes(next.group);
    const lost = new Error(`This version has no group “${next.group}”, so all rows are shown.`);
    settle({ ...next, group: (!isLost && next.group) || undefined });
    const { content } = tabs.find(({ tab }) => tab === place.tab);
    const focused = document.activeElement.id;
    setChildren(panel, isLost && failure(lost), content(known, place, choose));
    document.getElementById(focused)?.focus();
  }

  open(start);
  const element = h(
    "div",
    { class: "stack" },
    h(
      "header",
      { class: "title" },
      h("h1", id),
      versionPicker("Version", known, version.version, (picked) =>
        go({ ...place, version: picked }),
      ),
    ),
    version.description ? h("p", { class: "lead" }, version.description) : null,
    facts(version, groups),
    h(
      "nav",
      { class: "tabs", "aria-label": "Dataset" },
      tabs.map(({ link }) => link),
    ),
    panel,
  );
  return {
    title: `${id} v${version.version}`,
    element,
    moveTo(next) {
      const isHere = next.id === id && next.version === String(version.version);
      if (isHere) open(next);
      return isHere;
    },
    takeFile(...files) {
      open({ ...place, tab: "file" });
      remember(place);
      file.take(...files);
    },
  };
}

function facts(version, groups) {
  const entries = [
    ["Features", number(version.features.length)],
    ["Samples", version.n_samples === null ? "known statistics" : number(version.n_samples)],
    groups.length > 0 && ["Groups", number(groups.length)],
    ["Method", version.options.method],
    version.aliases.length > 0 && ["Aliases", version.aliases.join(", ")],
    version.created_by && ["Author", version.created_by],
    ["Created", when(version.created_at)],
  ];
  return h(
    "dl",
    { class: "facts" },
    entries.filter(Boolean).map(([term, value]) => h("div", h("dt", term), h("dd", value))),
  );
}

// One version of a dataset: what it is, and its tabs.

import { addressOf, go, remember } from "../address.js";
import { findDataset, get, list } from "../api.js";
import { h, setChildren } from "../dom.js";
import { listed, number } from "../format.js";
import { when } from "../parts/cells.js";
import { lostGroup } from "../parts/messages.js";
import { versionPicker } from "../parts/pickers.js";
import { methodOf } from "../recipes.js";
import { featuresOf, groupsOf } from "../statistics.js";
import { code } from "./code.js";
import { compare } from "./compare.js";
import { features } from "./features.js";
import { fileForm } from "./file.js";
import { partitions } from "./partitions.js";
import { recipes } from "./recipes.js";
import { traffic } from "./traffic.js";
import { usage } from "./usage.js";
import { versions } from "./versions.js";

// `content(context, place, choose)` gives a tab's elements; `choose` keeps a choice in the address.
const TABS = [
  { name: "Features", tab: undefined, content: features },
  { name: "Recipes", tab: "recipes", content: recipes },
  { name: "Partitions", tab: "partitions", content: partitions },
  { name: "Traffic", tab: "traffic", content: traffic },
  { name: "Usage", tab: "usage", content: usage },
  { name: "Versions", tab: "versions", content: versions },
  { name: "Compare", tab: "compare", content: compare },
  { name: "Try a file", tab: "file", content: ({ version }) => fileForm(version).element },
  { name: "Code", tab: "code", content: code },
];

let lastDescription = null; // it may be large, and each tab needs it

export async function dataset(start) {
  if (!TABS.some(({ tab }) => tab === start.tab))
    throw new Error("There is no page at this address.");
  const context = await load(start);
  const { version } = context;
  const groups = groupsOf(version);
  const tabs = TABS.map((each) => ({
    ...each,
    link: h("a", { id: `tab-${each.tab}` }, each.name),
  }));
  const panel = h("div", { class: "stack" });
  let place;

  function setPlace(next) {
    place = { ...next, version: version.version }; // links stay with the version that is shown
    for (const { tab, link } of tabs) {
      link.href = addressOf(
        tab === place.tab ? place : { ...place, tab, against: null, scope: null },
      );
      link.hidden = tab === "partitions" && tab !== place.tab && !version.n_partitions;
      link.ariaCurrent = tab === place.tab ? "page" : null;
    }
  }

  function choose(changes) {
    setPlace({ ...place, ...changes });
    remember(place);
  }

  function open(next) {
    const isLost = Boolean(next.group) && !groups.includes(next.group);
    setPlace({ ...next, group: (!isLost && next.group) || undefined });
    const { content } = tabs.find(({ tab }) => tab === place.tab);
    setChildren(
      panel,
      isLost && lostGroup(next.group, version.version),
      content(context, place, choose),
    );
  }

  open(start);
  const element = h(
    "div",
    { class: "stack" },
    h(
      "header",
      { class: "title" },
      h("h1", start.id),
      versionPicker("Version", context, version.version, (picked) =>
        go({ ...place, version: picked }),
      ),
    ),
    version.description ? h("p", { class: "lead" }, version.description) : null,
    facts(context, groups),
    h(
      "nav",
      { class: "tabs", "aria-label": "Dataset" },
      tabs.map(({ link }) => link),
    ),
    panel,
  );
  return {
    title: `${start.id} v${version.version}`,
    element,
    takeFile(...files) {
      open({ ...place, tab: "file" });
      remember(place);
      fileForm(version).take(...files);
    },
  };
}

/** The context of every tab. Only the description is cached, since all else may have changed. */
async function load({ id, version: ref }) {
  const describe = () => get(`datasets/${id}`, { version: ref });
  const isKept = lastDescription?.dataset_id === id && String(lastDescription.version) === ref;
  const [version, listing, rights] = await Promise.all([
    isKept ? lastDescription : describe(),
    findDataset(id),
    get("key", { dataset: id }),
  ]);
  const reachesOlder = (items) => items.at(-1).version < version.version;
  const items = await list(`datasets/${id}/versions`, { limit: 200 }, reachesOlder);
  const versionNumbers = items.map((item) => item.version);
  if (!versionNumbers.includes(version.version)) await describe(); // the service says why it is gone
  lastDescription = version;
  return { version, listing, versionNumbers, mayWrite: rights.may_write };
}

function facts({ version, listing }, groups) {
  const aliases = Object.keys(listing.aliases).filter(
    (each) => listing.aliases[each] === version.version,
  );
  const methods = new Set(featuresOf(version).map(methodOf));
  const entries = [
    ["Features", number(version.features.length)],
    ["Samples", version.n_samples === null ? "known statistics" : number(version.n_samples)],
    groups.length > 0 && ["Groups", number(groups.length)],
    version.n_partitions > 0 && ["Partitions", number(version.n_partitions)],
    ["Method", listed([...methods])],
    aliases.length > 0 && ["Aliases", aliases.join(", ")],
    version.created_by && ["Author", version.created_by],
    ["Created", when(version.created_at)],
  ];
  return h(
    "dl",
    { class: "facts" },
    entries.filter(Boolean).map(([term, value]) => h("div", h("dt", term), h("dd", value))),
  );
}

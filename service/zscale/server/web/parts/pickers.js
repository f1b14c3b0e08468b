// Choosing a version or a group, out of however many there are.

import { h, setChildren } from "../dom.js";
import { byName, number } from "../format.js";
import { searchBox } from "./table.js";

const MOST_GROUPS = 100;

/** Offers the recent versions, the aliased ones, and the one that `ref` names. */
export function versionPicker(label, { listing, recent }, ref, onPick) {
  const aliases = Object.entries(listing.aliases);
  const chosen = new Map([...aliases, ["latest", listing.latest_version]]).get(ref) ?? Number(ref);
  const numbers = new Set([chosen, ...recent, ...Object.values(listing.aliases)].filter(Boolean));
  const options = [...numbers]
    .sort((a, b) => b - a)
    .map((version) => {
      const names = aliases.filter(([, target]) => target === version).map(([alias]) => alias);
      if (version === listing.latest_version) names.push("latest");
      const text = [`v${version}`, ...names].join(" · ");
      return h("option", { value: version, selected: version === chosen }, text);
    });
  const id = label.toLowerCase().replaceAll(" ", "-");
  const select = h("select", { id, onchange: () => onPick(select.value) }, options);
  return labelled(label, select);
}

/** `onPick` gets a label, or undefined for all rows. Many groups get a search box. */
export function groupPicker(groups, chosen, onPick) {
  if (!groups.length) return null;
  const labels = [...groups].sort(byName);
  const select = h("select", { id: "group", onchange: () => pick(select.value || undefined) });

  function pick(label) {
    chosen = label;
    onPick(label);
  }

  function offer(search) {
    const wanted = search.trim().toLowerCase();
    const found = labels.filter((label) => label.toLowerCase().includes(wanted));
    const exact = found.filter((label) => label.toLowerCase() === wanted);
    const shown = new Set([...(chosen ? [chosen] : []), ...exact, ...found.slice(0, MOST_GROUPS)]);
    const more = found.filter((label) => !shown.has(label)).length;
    setChildren(
      select,
      h("option", { value: "" }, "All rows"),
      [...shown].map((label) => h("option", { value: label, selected: label === chosen }, label)),
      more > 0 && h("option", { disabled: true }, `${number(more)} more: search to find them`),
    );
    return exact[0] ?? (found.length === 1 ? found[0] : undefined);
  }

  function search(text) {
    const only = offer(text);
    if (only === undefined || only === chosen) return;
    select.value = only;
    pick(only);
  }

  offer("");
  return [
    labelled("Group", select),
    labels.length > MOST_GROUPS && searchBox(`Search ${number(labels.length)} groups`, search),
  ];
}

function labelled(text, select) {
  return h("span", { class: "picker" }, h("label", { for: select.id }, text), select);
}

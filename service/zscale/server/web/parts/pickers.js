// Choosing a version or a group, out of however many there are.

import { h, setChildren } from "../dom.js";
import { byName, folded, number } from "../format.js";
import { searchBox } from "./table.js";

const MAX_GROUPS = 100;
const NEARBY_VERSIONS = 25;
const OTHER = "other";

/** Offers the newest versions, the aliased ones and those near `ref`; any other is typed in. */
export function versionPicker(label, { listing, versionNumbers }, ref, onPick) {
  const aliases = Object.entries(listing.aliases);
  const chosen = new Map([...aliases, ["latest", listing.latest_version]]).get(ref) ?? Number(ref);
  const at = versionNumbers.indexOf(chosen);
  const near = versionNumbers.filter(
    (_, index) => Math.min(index, Math.abs(index - at)) <= NEARBY_VERSIONS,
  );
  const numbers = new Set([chosen, ...near, ...Object.values(listing.aliases)].filter(Boolean));
  const options = [...numbers]
    .sort((a, b) => b - a)
    .map((version) => {
      const names = aliases.filter(([, target]) => target === version).map(([alias]) => alias);
      if (version === listing.latest_version) names.push("latest");
      const text = [`v${version}`, ...names].join(" · ");
      return h("option", { value: version, selected: version === chosen }, text);
    });
  if (numbers.size < listing.n_versions) options.unshift(h("option", { value: OTHER }, "Other…"));
  const typed = h("input", {
    type: "number",
    min: 1,
    max: listing.latest_version,
    required: true,
    hidden: true,
    placeholder: "Number, Enter",
    "aria-label": "Number to go to",
    onkeydown: ({ key }) => key === "Enter" && typed.reportValidity() && onPick(typed.value),
  });
  const element = picker(label, options, (value) => {
    typed.hidden = value !== OTHER;
    if (typed.hidden) onPick(value);
    else typed.focus();
  });
  element.append(typed);
  return element;
}

/** A choice among [value, text] pairs. */
export function choicePicker(label, choices, chosen, onPick) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return picker(label, choices.map(option), onPick);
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
    const wanted = folded(search);
    const found = labels.filter((label) => folded(label).includes(wanted));
    const exact = found.filter((label) => folded(label) === wanted);
    const shown = new Set([...(chosen ? [chosen] : []), ...exact, ...found.slice(0, MAX_GROUPS)]);
    const more = found.filter((label) => !shown.has(label)).length;
    setChildren(
      select,
      h("option", { value: "" }, "All rows"),
      [...shown].map((label) => h("option", { value: label, selected: label === chosen }, label)),
      more > 0 && h("option", { disabled: true }, `${number(more)} more: search to find them`),
    );
    return (
      exact.find((label) => label === search) ??
      exact[0] ??
      (found.length === 1 ? found[0] : undefined)
    );
  }

  function search(text) {
    const only = offer(text);
    if (only === undefined || only === chosen) return;
    select.value = only;
    pick(only);
  }

  offer("");
  const box = searchBox(`Search ${number(labels.length)} groups`, "");
  box.oninput = () => search(box.value);
  return [labelled("Group", select), labels.length > MAX_GROUPS && box];
}

function picker(label, options, onPick) {
  const id = label.toLowerCase().replaceAll(" ", "-");
  const select = h("select", { id, onchange: () => onPick(select.value) }, options);
  return labelled(label, select);
}

function labelled(text, select) {
  return h("span", { class: "picker" }, h("label", { for: select.id }, text), select);
}

// Each feature's statistics, beside its plot.

import { h, setChildren } from "../dom.js";
import { listed, number, percent } from "../format.js";
import { numbers } from "../parts/cells.js";
import { warnings } from "../parts/messages.js";
import { groupPicker } from "../parts/pickers.js";
import { plots } from "../parts/plot.js";
import { searchBox, table } from "../parts/table.js";
import { featuresOf, groupsOf, isPlain } from "../statistics.js";

export function features({ version }, place, choose) {
  const holder = h("div", { class: "stack" });
  const search = searchBox("Filter features", (text) => shown.filter(text));
  let shown;

  function draw(group) {
    const rows = featuresOf(version, group);
    const complaints = h("div");
    const plot = plots(
      "Distribution",
      [{ version, tone: "first", feature: (row) => row }],
      group,
      complaints,
    );
    const columns = columnsFor(version, rows, plot);
    shown = table({ label: "Features", columns, rows, textOf: (row) => row.name });
    if (search.value) shown.filter(search.value);
    setChildren(holder, complaints, shown.element);
  }

  draw(place.group);
  const picker = groupPicker(groupsOf(version), place.group, (group) => {
    choose({ group });
    draw(group);
  });
  const ignored = version.ignored.length > 0 && `Not features: ${listed(version.ignored, 20)}.`;
  return [
    warnings(version.warnings),
    h("div", { class: "toolbar" }, picker, search),
    holder,
    ignored && h("p", { class: "quiet" }, ignored),
    settings(version),
  ];
}

function columnsFor(version, rows, plot) {
  const position = (label, name) =>
    numbers(
      label,
      (row) => row[name],
      (value, row) => number(value, row.std),
    );
  const amount = (label, name) => numbers(label, (row) => row[name]);
  const isCounted = version.n_samples !== null;
  const isAffine = rows.some(({ gamma, beta }) => gamma !== 1 || beta !== 0);
  return [
    { label: "Feature", sortBy: (row) => row.name, cell: (row) => row.name },
    plot,
    position("Mean", "mean"),
    amount("Std", "std"),
    isCounted && [position("Min", "min"), position("Max", "max")],
    !isPlain(version) && [position("Centre", "center"), amount("Scale", "scale")],
    isAffine && [amount("Gamma", "gamma"), amount("Beta", "beta")],
    isCounted && [amount("Count", "count"), numbers("Missing", (row) => row.missingRate, percent)],
  ]
    .flat()
    .filter(Boolean);
}

function settings({ options, source, digest }) {
  const entries = Object.entries({ ...options, ...source })
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, JSON.stringify(value)]);
  return h(
    "details",
    h("summary", "Options in force"),
    h(
      "dl",
      { class: "settings" },
      [...entries, ["digest", digest]].map(([name, text]) => [
        h("dt", name),
        h("dd", h("span", { class: "excerpt" }, text)),
      ]),
    ),
  );
}

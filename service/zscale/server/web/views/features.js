// Each feature's statistics, beside its plot.

import { h } from "../dom.js";
import { listed, number, percent } from "../format.js";
import { featureName, numbers } from "../parts/cells.js";
import { explorer } from "../parts/explorer.js";
import { warnings } from "../parts/messages.js";
import { distributions } from "../parts/plot.js";
import { featuresOf, groupsOf, isPlain } from "../statistics.js";

const PLOT_KEY = "Line: range. Tick: mean. Band: ±1 std.";

export function features({ version }, place, choose) {
  const { picker, search, element } = explorer({
    groups: groupsOf(version),
    group: place.group,
    onGroup: (group) => choose({ group }),
    contentFor(group) {
      const rows = featuresOf(version, group);
      const plot = distributions([{ version, tone: "first", feature: (row) => row }], group);
      const columns = columnsFor(version, rows, plot.column);
      return { label: "Features", columns, rows, intro: plot.complaints };
    },
  });
  const ignored = version.ignored.length > 0 && `Not features: ${listed(version.ignored, 20)}.`;
  return [
    warnings(version.warnings),
    h("div", { class: "toolbar" }, picker, h("p", { class: "hint" }, PLOT_KEY), search),
    element,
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
    { label: "Feature", sortBy: (row) => row.name, cell: featureName },
    plot,
    position("Mean", "mean"),
    amount(`Std (ddof ${version.options.ddof})`, "std"),
    isCounted && [position("Min", "min"), position("Max", "max")],
    !isPlain(version, rows) && [position("Centre", "center"), amount("Scale", "scale")],
    isAffine && [amount("Gamma", "gamma"), amount("Beta", "beta")],
    isCounted && [amount("Count", "count"), numbers("Missing", (row) => row.missingRate, percent)],
  ];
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

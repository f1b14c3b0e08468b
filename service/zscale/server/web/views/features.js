// Each feature's statistics, beside its plot.

import { h } from "../dom.js";
import { listed, number, percent } from "../format.js";
import { featureName, largest, numbers, smallest } from "../parts/cells.js";
import { groupTable } from "../parts/group-table.js";
import { warnings } from "../parts/messages.js";
import { distributions } from "../parts/plot.js";
import { featuresOf, leafColumns } from "../statistics.js";

const HINT = "Line: range. Tick: mean. Band: ±1 std.";

export function features({ version }, { group }, choose) {
  function contentFor(chosen) {
    const rows = featuresOf(version, chosen);
    const plot = distributions([{ version, tone: "first", feature: (row) => row }], chosen);
    const columns = columnsFor(version, rows, plot.column);
    return { label: "Features", columns, rows, intro: plot.errorSlot };
  }

  const onGroup = (chosen) => choose({ group: chosen });
  return [
    warnings(version.warnings),
    groupTable({ version, group, onGroup, hint: HINT, contentFor }),
    otherColumns(version),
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
  const numeric = rows.filter(({ categories }) => !categories);
  // A constant's scale is always a stand-in, which is no reason for two more columns.
  const hasOwnScales = numeric.some(
    (row) => row.std && (row.center !== row.mean || row.scale !== row.std),
  );
  const isAffine = numeric.some(({ gamma, beta }) => gamma !== 1 || beta !== 0);
  return [
    { label: "Feature", sortBy: (row) => row.name, cell: featureName },
    plot,
    position("Mean", "mean"),
    amount(`Std (ddof ${version.options.ddof})`, "std"),
    isCounted && [smallest(position("Min", "min")), largest(position("Max", "max"))],
    hasOwnScales && [position("Centre", "center"), amount("Scale", "scale")],
    isAffine && [amount("Gamma", "gamma"), amount("Beta", "beta")],
    isCounted && [
      smallest(amount("Count", "count")),
      largest(numbers("Missing", (row) => row.missingRate, percent)),
    ],
  ];
}

function otherColumns(version) {
  const others = leafColumns(version).filter(({ role }) => role !== "feature");
  const described = others.map(({ name, role, reason }) => {
    const why = role === "passthrough" ? reason?.replace("_", " ") : role;
    return why ? `${name} (${why})` : name;
  });
  return others.length > 0 && h("p", { class: "quiet" }, `Not features: ${listed(described, 20)}.`);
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

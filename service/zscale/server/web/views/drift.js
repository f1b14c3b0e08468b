// A drift report.

import { h } from "../dom.js";
import { counted, fixed, listed, number, percent } from "../format.js";
import { excerpt, largest, numbers, ratios, shifts, tag } from "../parts/cells.js";
import { warnings } from "../parts/messages.js";
import { legend, spreads } from "../parts/plot.js";
import { searchBox, table } from "../parts/table.js";
import { withVectors } from "../statistics.js";

// The report is in fitted standard deviations, so the fit is the same in every row.
const LAYERS = [
  { tone: "second", feature: () => ({ mean: 0, std: 1 }) },
  { tone: "first", feature: (row) => ({ mean: row.mean_shift, std: row.std_ratio }) },
];

export function driftReport(report, version) {
  const rows = Object.entries(report.features)
    .map(([name, measures]) => ({ name, ...measures }))
    .sort((a, b) => b.drifted - a.drifted || size(b) - size(a));
  const search = searchBox("Filter features");
  return [
    verdict(report, rows),
    warnings(report.warnings),
    h(
      "div",
      { class: "toolbar" },
      legend(["second", `v${version.version}`], ["first", "this file"]),
      search,
    ),
    table({ label: "Drift", columns: columnsFor(rows), rows: withDriftedFirst(rows), search }),
  ];
}

/** Folds vectors, but an element that drifted keeps its own row, where it is seen. */
export function withDriftedFirst(rows) {
  return [...rows.filter((row) => row.drifted), ...withVectors(rows.filter((row) => !row.drifted))];
}

/** The measures of categorical features, if any row has them. */
export function categoryColumns(rows) {
  if (rows.every((row) => row.distance == null)) return null;
  return [
    numbers("Unseen", (row) => row.unseen_rate, percent, "Labels that the fit did not have"),
    distance("Distance", "distance", "Total variation distance of the labels' shares"),
  ];
}

function distance(label, name, hint) {
  const write = (value) => fixed(value, 3);
  return largest(numbers(label, (row) => row[name], write, hint));
}

function verdict({ drifted, version, n_samples: samples }, rows) {
  const flagged = rows.filter((row) => row.drifted).length;
  const share = `${number(flagged)} of ${counted(rows.length, "feature")}`;
  const basis = `Compared ${counted(samples, "sample")} with v${version}.`;
  const detail = drifted ? `${share} changed.` : "No feature has changed beyond the usual.";
  return h(
    "p",
    { class: `message ${drifted ? "failure" : "success"}` },
    h("strong", drifted ? "The data has drifted." : "No drift."),
    ` ${detail} ${basis}`,
  );
}

function size({ mean_shift: shift, std_ratio: ratio, distance }) {
  const sizes = [shift ?? 0, Math.log(ratio ?? 1), distance ?? 0].map(Math.abs);
  return Math.min(Math.max(...sizes), Number.MAX_VALUE);
}

function columnsFor(rows) {
  return [
    { label: "Feature", sortBy: (row) => row.name, cell: feature },
    spreads(LAYERS),
    shifts("Mean shift", (row) => row.mean_shift, "In fitted standard deviations"),
    ratios("Std ratio", (row) => row.std_ratio, "New over fitted"),
    numbers("Missing", (row) => row.missing_rate, percent),
    numbers(
      "Out of range",
      (row) => row.out_of_range,
      percent,
      "Values beyond the fitted extremes",
    ),
    categoryColumns(rows),
    rows.some((row) => row.ks != null) && [
      distance("PSI", "psi", "Population stability index"),
      distance("KS", "ks", "Kolmogorov-Smirnov distance"),
      distance("Wasserstein", "wasserstein", "In fitted standard deviations"),
    ],
  ];
}

function feature({ name, drifted, drifted_groups: groups = [] }) {
  const labels = groups.map((label) => label ?? "unknown groups");
  return [
    name,
    drifted && tag("drifted", "alert"),
    labels.length > 0 && excerpt(`in ${listed(labels)}`),
  ];
}

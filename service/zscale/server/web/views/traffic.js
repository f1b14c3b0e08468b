// The rows that a dataset has served, compared with its fit, period by period.

import { find } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted, fixed, listed, moment, number, percent, ratio } from "../format.js";
import { excerpt, numbers, orNone, ratios, shifts, tag, versionLink } from "../parts/cells.js";
import { pagedHistory } from "../parts/history.js";
import { awaited, empty } from "../parts/messages.js";
import { choicePicker } from "../parts/pickers.js";
import { legend } from "../parts/plot.js";
import { section } from "../parts/table.js";
import { timeline } from "../parts/timeline.js";
import { categoryColumns, withDriftedFirst } from "./drift.js";
import { monitorCard } from "./monitor.js";

const FIT = { mean: 0, std: 1 }; // traffic is in fitted standard deviations
const FITTED_LABELS = { mean: 0, std: 0, top: 1 }; // labels are plotted by their distance from it

export function traffic({ version: { version }, mayWrite }, { id, scope = "all" }, choose) {
  const element = h("div", { class: "stack" });

  function show(notice) {
    setChildren(
      element,
      notice && h("p", { class: "message warning", role: "status" }, notice),
      awaited(find(`datasets/${id}/monitor`).then(content)),
    );
  }

  function content(monitor) {
    const card = monitorCard(id, monitor, mayWrite, show);
    if (!monitor) return card;
    const scopes = [
      ["all", "All versions"],
      ["version", `v${version}`],
    ];
    const picker = choicePicker("Traffic of", scopes, scope, (picked) => {
      scope = picked;
      choose({ scope });
      setChildren(report, periods());
    });
    const refresh = h("button", { type: "button", onclick: () => show() }, "Refresh");
    const report = h("div", periods());
    return [card, h("div", { class: "toolbar" }, picker, refresh), report];
  }

  function periods() {
    const options = { version: scope === "version" ? version : null };
    return pagedHistory(`datasets/${id}/traffic`, options, "periods", (items) =>
      items.length
        ? [overview(items, mayWrite), featureTable(items), periodTable(id, items)]
        : empty("No rows have been transformed yet. They show within 10 seconds."),
    );
  }

  show();
  return element;
}

/** The service withholds measures that could reveal served rows, but may still give a verdict. */
function isWithheld({ features, n_samples: samples }) {
  const all = Object.values(features);
  return samples > 0 && all.length > 0 && all.every((each) => each.missing_rate === null);
}

function lacksPartitions(item) {
  return item.drifted === null;
}

function overview(items, mayWrite) {
  const drifted = countPeriods(items.filter((item) => item.drifted));
  const unjudged = countPeriods(items.filter(lacksPartitions));
  const withheld = countPeriods(items.filter(isWithheld));
  const judged = countPeriods(items.filter((item) => item.drifted !== null));
  const refused = items.reduce((sum, item) => sum + item.refused, 0);
  const sentences = [
    judged > 0 && `${number(drifted)} of ${counted(judged, "period")} drifted. `,
    refused > 0 && `The service refused the values of ${counted(refused, "transform")}. `,
    unjudged > 0 && `${counted(unjudged, "period")} had too few partitions to be judged against. `,
    withheld > 0 && [
      `Measures are withheld for ${counted(withheld, "period")}: a version needs enough samples in one`,
      mayWrite ? "." : ", and only a key that may write sees the running period.",
    ],
  ];
  return [
    newestVerdict(items),
    h(
      "div",
      { class: "title" },
      h("p", sentences),
      legend(
        ["second", "the fit, mean ±1 std"],
        ["first", "a period"],
        ["outlying", "one that drifted"],
      ),
    ),
  ];
}

/** A period that has only begun may have too few samples to contradict the one before. */
function newestVerdict(newestFirst) {
  const telling = newestFirst.filter(
    (item) => item.drifted || !(lacksPartitions(item) || isWithheld(item)),
  );
  if (!telling.length) return null;
  const [{ start }] = telling;
  const judged = telling.filter((item) => item.start === start);
  const inWords = ({ version, drifted }) => `v${version} has ${drifted ? "" : "not "}drifted`;
  return h(
    "p",
    { class: "verdict" },
    `As of the period from ${moment(start)}: `,
    h("b", `${judged.map(inWords).join(", ")}.`),
  );
}

/** A period has an item for each version that served rows in it. */
function countPeriods(items) {
  return new Set(items.map(({ start }) => start)).size;
}

function featureTable(newestFirst) {
  const series = new Map();
  for (const { start, version, features } of newestFirst) {
    for (const [name, measures] of Object.entries(features)) {
      if (!series.has(name)) series.set(name, []);
      series.get(name).push({ start, version, ...measures });
    }
  }
  const rows = [...series]
    .map(([name, points]) => ({
      name,
      points,
      ...lastMeasures(points),
      drifted: countPeriods(points.filter((each) => each.drifted)),
    }))
    .sort((a, b) => b.isDrifting - a.isDrifting || b.drifted - a.drifted);
  const hasSeveralVersions = newestFirst.some(({ version }) => version !== newestFirst[0].version);
  const span = [newestFirst.at(-1).start, newestFirst[0].start];
  const hint = "In the newest period that has measures of the feature";
  const columns = [
    {
      label: "Feature",
      sortBy: (row) => row.name,
      cell: ({ name, drifted, version, distance }) => [
        name,
        distance != null && excerpt("distance, from 0 to 1"),
        hasSeveralVersions && excerpt(`last measures of v${version}`),
        drifted > 0 && excerpt(`drifted in ${counted(drifted, "period")}`),
      ],
    },
    { label: "Mean and spread", kind: "plot wide", cell: (row) => plot(row.points, span) },
    shifts("Last shift", (row) => row.mean_shift, `${hint}, in fitted standard deviations`),
    ratios("Std ratio", (row) => row.std_ratio, hint),
    numbers("Missing", (row) => row.missing_rate, percent, hint),
    numbers("Out of range", (row) => row.out_of_range, percent, hint),
    categoryColumns(rows),
  ];
  return section("Features", { columns, rows: withDriftedFirst(rows) });
}

/** The newest point that has measures. Of several versions in that period, one that drifted. */
function lastMeasures(newestFirst) {
  const newestOf = (points) =>
    points.find((each) => each.start === points[0].start && each.drifted) ?? points[0];
  const isDrifting = Boolean(newestOf(newestFirst).drifted);
  const measured = newestFirst.filter((each) => each.missing_rate !== null);
  return { ...newestOf(measured.length ? measured : newestFirst), isDrifting };
}

function plot(points, span) {
  const isCategorical = points.some((each) => each.distance != null);
  const heightOf = (point) => (isCategorical ? point.distance : point.mean_shift) ?? null;
  if (points.every((each) => heightOf(each) === null && !each.drifted)) return orNone(null);
  const [first, last] = span.map((time) => Date.parse(time));
  const drawn = points.map((point) => ({
    at: last > first ? (Date.parse(point.start) - first) / (last - first) : 0.5,
    mean: heightOf(point),
    std: isCategorical ? 0 : point.std_ratio,
    isOutlying: point.drifted,
    text: () => `${moment(point.start)}, v${point.version}: ${measuresInWords(point)}`,
  }));
  const labels = span.map((time) => moment(time).replace(":00 UTC", " UTC")); // to fit a phone
  return timeline(drawn, isCategorical ? FITTED_LABELS : FIT, labels);
}

function measuresInWords({ mean_shift: shift, std_ratio: spread, distance, unseen_rate: unseen }) {
  if (distance != null) return `distance ${fixed(distance, 3)}, ${percent(unseen)} unseen`;
  return `mean shift ${fixed(shift, 2)}, std ${ratio(spread)}`;
}

function periodTable(id, rows) {
  const driftedIn = ({ features }) =>
    Object.keys(features).filter((name) => features[name].drifted);
  const tags = (row) => [
    row.drifted && tag("drifted", "alert"),
    lacksPartitions(row) && tag("too few partitions to judge"),
    isWithheld(row) && tag("measures withheld"),
  ];
  const columns = [
    {
      label: "Start",
      sortBy: (row) => row.start,
      cell: (row) => [moment(row.start), " ", tags(row), excerpt(listed(driftedIn(row)))],
    },
    { label: "Version", sortBy: (row) => row.version, cell: (row) => versionLink(id, row.version) },
    numbers("Samples", (row) => row.n_samples),
    rows.some((row) => row.refused) &&
      numbers(
        "Refused",
        (row) => row.refused,
        undefined,
        "Transforms that were refused for their values",
      ),
  ];
  const textsOf = (row) => [`v${row.version}`, moment(row.start), ...driftedIn(row)];
  return section("Periods", { columns, rows, textsOf });
}

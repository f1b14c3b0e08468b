// The rows that the service has transformed, held against the fit, period by period.

import { viewState } from "../address.js";
import { find, get, list } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted, fixed, listed, moment, number, percent } from "../format.js";
import { excerpt, numbers, ratios, shifts, tag, versionLink } from "../parts/cells.js";
import { byFeatureSet } from "../parts/feature-sets.js";
import { awaited, empty } from "../parts/messages.js";
import { choicePicker } from "../parts/pickers.js";
import { legend } from "../parts/plot.js";
import { section } from "../parts/table.js";
import { timeline } from "../parts/timeline.js";
import { monitorCard } from "./monitor.js";

const MOST_PERIODS = 1000;
const FIT = { mean: 0, std: 1 }; // traffic is in fitted standard deviations
const SCOPE = "Traffic of";

export function traffic({ version, mayWrite }, { id }) {
  const element = h("div");
  const show = () => setChildren(element, awaited(find(`datasets/${id}/monitor`).then(content)));

  function content(monitor) {
    const card = monitorCard(id, monitor, mayWrite, show);
    if (!monitor) return card;
    const scopes = [
      ["all", "All versions"],
      ["shown", `v${version.version}`],
    ];
    const scope = viewState.get(SCOPE) ?? "all";
    const picker = choicePicker(SCOPE, scopes, scope, (picked) => {
      viewState.set(SCOPE, picked);
      setChildren(report, awaited(periods(version, picked, mayWrite)));
    });
    const refresh = h("button", { type: "button", onclick: show }, "Refresh");
    const report = h("div", awaited(periods(version, scope, mayWrite)));
    return [card, h("div", { class: "toolbar" }, picker, refresh), report];
  }

  show();
  return element;
}

async function periods(shown, scope, mayWrite) {
  const { dataset_id: id, version } = shown;
  // Without a version, the service knows only the features of the one that a call would get.
  const { features: names } =
    scope === "shown" ? shown : await get(`datasets/${id}`, { brief: true });
  return byFeatureSet(names, async (features) => {
    const options = { version: scope === "shown" ? version : null, features };
    const items = await list(
      `datasets/${id}/traffic`,
      options,
      ({ length }) => length >= MOST_PERIODS,
    );
    if (!items.length)
      return empty("No rows have been transformed yet. They show within 10 seconds.");
    return [overview(items, mayWrite), featureTable(items), periodTable(id, items)];
  });
}

/** The service withholds measures that could reveal served rows, but may still give a verdict. */
function isWithheld({ features }) {
  const all = Object.values(features);
  return all.length > 0 && all.every((each) => each.missing_rate === null);
}

function lacksPartitions(item) {
  return item.drifted === null && !isWithheld(item);
}

function overview(items, mayWrite) {
  const drifted = countPeriods(items.filter((item) => item.drifted));
  const unjudged = countPeriods(items.filter(lacksPartitions));
  const withheld = countPeriods(items.filter(isWithheld));
  const judged = countPeriods(items.filter((item) => item.drifted !== null));
  const which = items.length >= MOST_PERIODS ? "the last " : "";
  const sentences = [
    judged > 0 && `${number(drifted)} of ${which}${counted(judged, "period")} drifted. `,
    unjudged > 0 && `${counted(unjudged, "period")} had too few partitions to be judged against. `,
    withheld > 0 && [
      `Measures are withheld for ${counted(withheld, "period")}: a version needs enough samples in one`,
      mayWrite ? "." : ", and only a key that may write sees the running period.",
    ],
  ];
  return h(
    "div",
    { class: "title" },
    h("p", sentences),
    legend(
      ["second", "the fit, mean ±1 std"],
      ["first", "a period"],
      ["outlying", "one that drifted"],
    ),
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
      last: points.find((each) => each.missing_rate !== null) ?? points[0],
      drifted: countPeriods(points.filter((each) => each.drifted)),
    }))
    .sort((a, b) => b.points[0].drifted - a.points[0].drifted || b.drifted - a.drifted);
  const span = [newestFirst.at(-1).start, newestFirst[0].start];
  const hint = "In the newest period that has measures of the feature";
  const columns = [
    {
      label: "Feature",
      sortBy: (row) => row.name,
      cell: ({ name, drifted }) => [
        name,
        drifted > 0 && excerpt(`drifted in ${counted(drifted, "period")}`),
      ],
    },
    { label: "Mean and spread", kind: "plot wide", cell: (row) => plot(row.points, span) },
    shifts("Last shift", (row) => row.last.mean_shift, `${hint}, in fitted standard deviations`),
    ratios("Std ratio", (row) => row.last.std_ratio, hint),
    numbers("Missing", (row) => row.last.missing_rate, percent, hint),
    numbers("Out of range", (row) => row.last.out_of_range, percent, hint),
  ];
  return section("Features", { columns, rows });
}

function plot(points, span) {
  const [first, last] = span.map((time) => Date.parse(time));
  const drawn = points.map(({ start, version, mean_shift: shift, std_ratio: ratio, drifted }) => ({
    at: last > first ? (Date.parse(start) - first) / (last - first) : 0.5,
    mean: shift,
    std: ratio,
    isOutlying: drifted,
    text: `${moment(start)}, v${version}: mean shift ${fixed(shift, 2)}, std ratio ${fixed(ratio, 2)}`,
  }));
  const labels = span.map((time) => moment(time).replace(":00 UTC", " UTC")); // to fit a phone
  return timeline(drawn, FIT, labels);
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
  ];
  const textsOf = (row) => [`v${row.version}`, moment(row.start), ...driftedIn(row)];
  return section("Periods", { columns, rows, textsOf });
}

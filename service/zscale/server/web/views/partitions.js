// A version's partitions: each feature across them, and those that stand out.

import { addressOf, go } from "../address.js";
import { list, request } from "../api.js";
import { h } from "../dom.js";
import { counted, listed, number, percent } from "../format.js";
import { FEWEST_PARTITIONS, outlyingMeasures } from "../outliers.js";
import { excerpt, featureName, numbers, orNone, tag, when } from "../parts/cells.js";
import { confirmedButton } from "../parts/confirmation.js";
import { byFeatureSet } from "../parts/feature-sets.js";
import { empty } from "../parts/messages.js";
import { legend } from "../parts/plot.js";
import { section } from "../parts/table.js";
import { timeline } from "../parts/timeline.js";
import { featuresOf } from "../statistics.js";

const MOST_PARTITIONS = 1000;

export function partitions(known, { id }) {
  const { version } = known;
  if (!version.n_partitions) {
    return empty(
      `v${version.version} has no partitions. A file becomes one when it is sent with a partition name.`,
    );
  }
  return byFeatureSet(version.features, async (features) => {
    const options = { version: version.version, features };
    const items = await list(
      `datasets/${id}/partitions`,
      options,
      ({ length }) => length >= MOST_PARTITIONS,
    );
    const rows = seriesOf(version, items.toReversed());
    return [overview(known, items), featureTable(rows), partitionTable(known, items, rows)];
  });
}

/** Each listed feature of the version, with a point for each partition. */
function seriesOf(version, firstToLast) {
  const fitted = new Map(featuresOf(version).map((feature) => [feature.name, feature]));
  return firstToLast[0].features.map((name, place) => {
    const points = firstToLast.map(({ partition, statistics }) => {
      const [count, missing, mean, std] = ["count", "missing", "mean", "std"].map(
        (each) => statistics[each][place],
      );
      return {
        partition,
        mean,
        std,
        missingRate: count + missing ? missing / (count + missing) : null,
      };
    });
    outlyingMeasures(points).forEach((measures, at) => (points[at].outlying = measures));
    return { ...fitted.get(name), points };
  });
}

function overview({ version, listing, mayWrite }, items) {
  const { window, half_life: halfLife } = version.options;
  const latest = addressOf({ id: version.dataset_id, tab: "partitions", version: "latest" });
  const sentences = [
    items.length < version.n_partitions && `These are the last ${number(items.length)}. `,
    window && `A version keeps its last ${counted(window, "partition")}. `,
    halfLife && `A partition's weight halves every ${counted(halfLife, "partition")}. `,
    items.length < FEWEST_PARTITIONS && `It takes ${FEWEST_PARTITIONS} to tell which stand out. `,
    mayWrite &&
      version.version !== listing.latest_version && [
        "Partitions can be removed from ",
        h("a", { href: latest }, "the latest version"),
        ".",
      ],
  ];
  return h(
    "div",
    { class: "title" },
    legend(
      ["second", `v${version.version}, mean ±1 std`],
      ["first", "a partition"],
      ["outlying", "one that stands out"],
    ),
    h("p", { class: "hint" }, sentences),
  );
}

function featureTable(features) {
  const outlying = ({ points }) =>
    points.filter((point) => point.outlying.length).map((point) => point.partition);
  const columns = [
    {
      label: "Feature",
      sortBy: (row) => row.name,
      cell: (row) => [featureName(row), excerpt(listed(outlying(row), 3))],
    },
    { label: "Mean and spread", kind: "plot wide", cell: plot },
    numbers("Lowest mean", extremeMean(Math.min), (value, row) => number(value, row.std)),
    numbers("Highest mean", extremeMean(Math.max), (value, row) => number(value, row.std)),
  ];
  const rows = features.toSorted(
    (a, b) => Math.sign(outlying(b).length) - Math.sign(outlying(a).length),
  );
  return section("Features", { columns, rows });
}

function extremeMean(pick) {
  return ({ points }) => {
    const means = points.map(({ mean }) => mean).filter((mean) => mean !== null);
    return means.length ? pick(...means) : null;
  };
}

function plot(feature) {
  const { points } = feature;
  const drawn = points.map(({ partition, mean, std, missingRate, outlying }, place) => ({
    at: points.length > 1 ? place / (points.length - 1) : 0.5,
    mean,
    std,
    isOutlying: outlying.length > 0,
    text: `${partition}: mean ${number(mean, std)}, std ${number(std)}, ${percent(missingRate)} missing`,
  }));
  return timeline(drawn, feature, [points[0].partition, points.at(-1).partition]);
}

function partitionTable({ version, listing, mayWrite }, items, features) {
  const rows = items.map((item, place) => {
    const reasons = features.flatMap(({ name, points }) => {
      const { outlying } = points.at(-1 - place);
      return outlying.length ? `${name} (${outlying.join(", ")})` : [];
    });
    return { ...item, name: item.partition, reasons };
  });
  rows.sort((a, b) => Math.sign(b.reasons.length) - Math.sign(a.reasons.length));
  const canRemove =
    mayWrite && version.version === listing.latest_version && version.n_partitions > 1;
  const columns = [
    {
      label: "Partition",
      sortBy: (row) => row.name,
      cell: ({ name, reasons }) => [
        name,
        reasons.length > 0 && tag("stands out", "alert"),
        excerpt(listed(reasons)),
      ],
    },
    numbers("Samples", (row) => row.n_samples),
    { label: "Author", cell: (row) => orNone(row.created_by) },
    { label: "Sent", kind: "time", cell: (row) => when(row.created_at) },
    canRemove && { label: "Action", cell: (row) => removal(version, row.name) },
  ];
  return section("Partitions", { columns, rows });
}

function removal({ dataset_id: id, version }, name) {
  async function remove() {
    const path = `datasets/${id}/partitions/${encodeURIComponent(name)}`;
    const made = await (await request("DELETE", path, { expected_version: version })).json();
    go({ id, tab: "partitions", version: made.version });
  }

  const attributes = { class: "link", "aria-label": `Remove ${name}` };
  return confirmedButton("Remove", attributes, "Make a new latest version without it?", remove);
}

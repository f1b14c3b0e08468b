// A version's partitions: each feature across them, and those that the service finds outlying.

import { addressOf, go } from "../address.js";
import { findDataset, get, request } from "../api.js";
import { h } from "../dom.js";
import { counted, listed, number, percent } from "../format.js";
import { aliasesOf, moveButton } from "../parts/aliases.js";
import { excerpt, featureName, numbers, orNone, tag, when } from "../parts/cells.js";
import { confirmedButton } from "../parts/confirmation.js";
import { pagedHistory } from "../parts/history.js";
import { awaited, empty } from "../parts/messages.js";
import { legend } from "../parts/plot.js";
import { section } from "../parts/table.js";
import { timeline } from "../parts/timeline.js";
import { featuresOf, missingRateOf, ownValue, withVectors } from "../statistics.js";

export function partitions(context, { id }) {
  const { version } = context;
  if (!version.n_partitions) {
    return empty(
      `v${version.version} has no partitions. A file becomes one when it is sent with a partition name.`,
    );
  }
  const options = { version: version.version };
  const content = (outliers) =>
    pagedHistory(`datasets/${id}/partitions`, options, "partitions", (items) => [
      overview(context, outliers),
      featureTable(version, items.toReversed(), outliers.partitions ?? {}),
      partitionTable(context, items, outliers.partitions ?? {}),
    ]);
  return [laggingAliases(context), awaited(get(`datasets/${id}/outliers`, options).then(content))];
}

/** Removing a partition makes a new version, which does not reach the callers of an alias. */
function laggingAliases({ version: { dataset_id: id, version }, listing, mayWrite }) {
  if (version !== listing.latest_version) return null;
  const lagging = aliasesOf(listing).filter(([, target]) => target !== version);
  return lagging.map(([alias, from]) =>
    h(
      "div",
      { class: "message warning title" },
      h(
        "p",
        alias === "default" ? "Callers that name no version" : `Callers of ${alias}`,
        ` still get v${from}, with the partitions that it had. `,
        h("a", { href: addressOf({ id, tab: "compare", version, against: from }) }, "See the diff"),
      ),
      mayWrite && moveButton(`Move ${alias} to v${version}`, { id, alias, from, version }),
    ),
  );
}

function overview({ version, listing, mayWrite }, outliers) {
  const { window, half_life: halfLife } = version.options;
  const latest = addressOf({ id: version.dataset_id, tab: "partitions", version: "latest" });
  const sentences = [
    window && `A version keeps its last ${counted(window, "partition")}. `,
    halfLife && `A partition's weight halves every ${counted(halfLife, "partition")}. `,
    !outliers.partitions && `It takes ${outliers.min_partitions} partitions to find outliers. `,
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
      ["outlying", "an outlier"],
    ),
    h("p", { class: "hint" }, sentences),
  );
}

function featureTable(version, oldestFirst, outliers) {
  const rows = featuresOf(version).map((feature, index) => ({
    ...feature,
    index,
    outlying: Object.keys(outliers).filter((each) => ownValue(outliers[each], feature.name)),
  }));
  rows.sort((a, b) => Math.sign(b.outlying.length) - Math.sign(a.outlying.length));

  const statistic = (item, name, row) => item.statistics[name][row.index];
  const extremeMean = (pick) => (row) => {
    const means = oldestFirst.map((item) => statistic(item, "mean", row)).filter(Number.isFinite);
    return means.length && !row.categories ? means.reduce((a, b) => pick(a, b)) : null;
  };

  function plot(row) {
    if (row.categories) return orNone(null);
    const points = oldestFirst.map((item, index) => {
      const [mean, std, count, missing] = ["mean", "std", "count", "missing"].map((name) =>
        statistic(item, name, row),
      );
      const missingRate = percent(missingRateOf({ count, missing }));
      return {
        at: oldestFirst.length > 1 ? index / (oldestFirst.length - 1) : 0.5,
        mean,
        std,
        isOutlying: row.outlying.includes(item.partition),
        text: () =>
          `${item.partition}: mean ${number(mean, std)}, std ${number(std)}, ${missingRate} missing`,
      };
    });
    return timeline(points, row, [oldestFirst[0].partition, oldestFirst.at(-1).partition]);
  }

  const columns = [
    {
      label: "Feature",
      sortBy: (row) => row.name,
      cell: (row) => [featureName(row), excerpt(listed(row.outlying, 3))],
    },
    { label: "Mean and spread", kind: "plot wide", cell: plot },
    numbers("Lowest mean", extremeMean(Math.min), (value, row) => number(value, row.std)),
    numbers("Highest mean", extremeMean(Math.max), (value, row) => number(value, row.std)),
  ];
  // An element with an outlier keeps its own row, where it is seen.
  const isMarked = (row) => row.outlying.length > 0;
  const folded = withVectors(rows.filter((row) => !isMarked(row)));
  return section("Features", { columns, rows: [...rows.filter(isMarked), ...folded] });
}

/** Outliers come first, also those among the partitions that are not loaded yet. */
function partitionTable({ version, listing, mayWrite }, items, outliers) {
  const loaded = new Map(items.map((item) => [item.partition, item]));
  const rows = [...new Set([...Object.keys(outliers), ...loaded.keys()])].map((name) => ({
    ...loaded.get(name),
    name,
    reasons: Object.entries(ownValue(outliers, name) ?? {}).map(
      ([feature, measures]) => `${feature} (${measures.join(", ").replace("_", " ")})`,
    ),
  }));
  const canRemove =
    mayWrite && version.version === listing.latest_version && version.n_partitions > 1;
  const columns = [
    {
      label: "Partition",
      sortBy: (row) => row.name,
      cell: ({ name, reasons }) => [
        name,
        reasons.length > 0 && tag("outlier", "alert"),
        excerpt(listed(reasons)),
      ],
    },
    numbers("Samples", (row) => row.n_samples),
    { label: "Author", cell: (row) => orNone(row.created_by) },
    { label: "Sent", kind: "time", cell: (row) => orNone(row.created_at && when(row.created_at)) },
    canRemove && { label: "Action", cell: (row) => removeButton(version, row.name) },
  ];
  return section("Partitions", { columns, rows });
}

function removeButton({ dataset_id: id, version }, name) {
  const show = (latest, tone, text) =>
    go({ id, tab: "partitions", version: latest }, { tone, text });

  async function remove() {
    const path = `datasets/${id}/partitions/${encodeURIComponent(name)}`;
    try {
      const options = { expected_version: version, brief: true };
      const made = await (await request("DELETE", path, options)).json();
      show(made.version, "success", `Made v${made.version}, without ${name}.`);
    } catch (error) {
      const latest = error.status === 409 ? (await findDataset(id))?.latest_version : null;
      if (!latest || latest === version) throw error;
      const text = `Nothing was removed, because ${id} changed meanwhile. This is its latest version, v${latest}.`;
      show(latest, "warning", text);
    }
  }

  const attributes = { class: "link", "aria-label": `Remove ${name}` };
  return confirmedButton("Remove", attributes, "Make a new latest version without it?", remove);
}

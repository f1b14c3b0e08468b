// The version on show, held against another.

import { currentPlace, go } from "../address.js";
import { get } from "../api.js";
import { featureChanges, optionChanges } from "../changes.js";
import { h, setChildren } from "../dom.js";
import { counted, listed, number, percent } from "../format.js";
import { excerpt, numbers, ratios, shifts, tag } from "../parts/cells.js";
import { explorer } from "../parts/explorer.js";
import { awaited } from "../parts/messages.js";
import { versionPicker } from "../parts/pickers.js";
import { distributions, legend } from "../parts/plot.js";
import { groupsOf, isPlain } from "../statistics.js";

export function compare(known, place, choose) {
  const { version, recent } = known;
  const against = place.against ?? neighbourOf(version.version, recent);
  if (!against) {
    return h("p", { class: "empty" }, "This is the only version, so there is nothing to compare.");
  }
  const picker = versionPicker("Compare with", known, against, (picked) =>
    go({ ...currentPlace(), version: version.version, against: picked }),
  );
  const controls = h("div", { class: "contents" });

  function comparison(other) {
    const [older, newer] = [other, version].sort((a, b) => a.version - b.version);
    const [before, after] = [older, newer].map((each) => new Set(groupsOf(each)));
    const groups = [...after].filter((label) => before.has(label));
    const shown = explorer({
      groups,
      group: groups.includes(place.group) ? place.group : undefined,
      onGroup: (group) => choose({ group, against }),
      contentFor: (group) => changesIn(older, newer, group),
    });
    setChildren(controls, shown.picker, shown.search);
    return [otherChanges(optionChanges(older, newer), before, after), shown.element];
  }

  return [
    h("div", { class: "toolbar" }, picker, controls),
    awaited(get(`datasets/${place.id}`, { version: against }).then(comparison)),
  ];
}

function neighbourOf(version, newestFirst) {
  return (
    newestFirst.find((other) => other < version) ?? newestFirst.findLast((other) => other > version)
  );
}

function changesIn(older, newer, group) {
  const rows = featureChanges(older, newer, group);
  const layers = [
    { version: older, tone: "second", feature: (row) => row.before },
    { version: newer, tone: "first", feature: (row) => row.after },
  ];
  const { column, complaints } = distributions(layers, group);
  const intro = [summary(older, newer, rows, group), complaints];
  return { label: "Changes", columns: columnsFor(older, newer, column), rows, intro };
}

function otherChanges(options, groupsBefore, groupsAfter) {
  const only = (these, those) => listed([...these].filter((label) => !those.has(label)));
  const changes = [
    ...options.map(({ name, before, after }) => [name, `${before} → ${after}`]),
    ["groups added", only(groupsAfter, groupsBefore)],
    ["groups removed", only(groupsBefore, groupsAfter)],
  ].filter(([, text]) => text);
  if (!changes.length) return null;
  return h(
    "dl",
    { class: "message warning settings", "aria-label": "Other changes" },
    changes.map(([name, text]) => [h("dt", name), h("dd", excerpt(text))]),
  );
}

function summary(older, newer, rows, group) {
  const changed = rows.filter((row) => row.size > 0).length;
  const share = `${number(changed)} of ${counted(rows.length, "feature")} changed.`;
  const text = older.digest === newer.digest ? "The two give the same results." : share;
  const entry = ({ version, n_samples: samples }) =>
    group || samples === null ? `v${version}` : `v${version}, ${counted(samples, "sample")}`;
  return h(
    "div",
    { class: "title" },
    h("p", text, changed > 1 && " The largest change comes first."),
    legend(["second", entry(older)], ["first", entry(newer)]),
  );
}

function columnsFor(older, newer, plot) {
  const both = (label, name, write) =>
    Object.entries({ before: older, after: newer }).map(([side, { version }]) =>
      numbers(
        `${label} v${version}`,
        (row) => row[side]?.[name],
        (value, row) => write(value, row[side]),
      ),
    );
  const cell = (row) => [row.name, row.note && tag(row.note, "alert")];
  return [
    { label: "Feature", sortBy: (row) => row.name, cell },
    plot,
    shifts("Mean shift", (row) => row.shift, "In the older version's standard deviations"),
    ratios("Std ratio", (row) => row.ratio, "Newer over older"),
    !(isPlain(older) && isPlain(newer)) && [
      shifts("Centre shift", (row) => row.centerShift, "In the older version's scales"),
      ratios("Scale ratio", (row) => row.scaleRatio, "Newer over older"),
    ],
    both("Mean", "mean", (value, feature) => number(value, feature?.std)),
    both("Std", "std", (value) => number(value)),
    both("Missing", "missingRate", percent),
  ]
    .flat()
    .filter(Boolean);
}

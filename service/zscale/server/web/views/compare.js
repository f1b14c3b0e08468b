// The version on show, held against another.

import { get } from "../api.js";
import { featureChanges, optionChanges } from "../changes.js";
import { h, setChildren } from "../dom.js";
import { NONE, counted, fixed, listed, number, percent } from "../format.js";
import { excerpt, numbers, tag } from "../parts/cells.js";
import { awaited } from "../parts/messages.js";
import { groupPicker, versionPicker } from "../parts/pickers.js";
import { legend, plots } from "../parts/plot.js";
import { searchBox, table } from "../parts/table.js";
import { groupsOf, isPlain } from "../statistics.js";

export function compare(known, place, choose) {
  const { version, recent } = known;
  const neighbour =
    recent.find((other) => other < version.version) ??
    recent.findLast((other) => other > version.version);
  if (!place.against && !neighbour) {
    return h("p", { class: "empty" }, "This is the only version, so there is nothing to compare.");
  }
  const holder = h("div");
  let { group } = place;

  async function against(ref) {
    const other = await get(`datasets/${place.id}`, { version: ref });
    const picker = versionPicker("Compare with", known, other.version, (picked) => {
      choose({ against: picked });
      load(picked).then(() => document.getElementById("compare-with")?.focus());
    });
    const [older, newer] = [other, version].sort((a, b) => a.version - b.version);
    return comparison(older, newer, picker, group, (picked) => choose({ group: (group = picked) }));
  }

  function load(ref) {
    const content = against(ref);
    setChildren(holder, awaited(content));
    return new Promise((done) => content.then(() => setTimeout(done), done));
  }

  load(place.against ?? neighbour);
  return holder;
}

function comparison(older, newer, picker, firstGroup, onGroup) {
  const [before, after] = [older, newer].map((version) => new Set(groupsOf(version)));
  const shared = [...after].filter((label) => before.has(label));
  const holder = h("div", { class: "stack" });
  const search = searchBox("Filter features", (text) => shown.filter(text));
  let shown;

  function draw(group) {
    const rows = featureChanges(older, newer, group);
    const complaints = h("div");
    const layers = [
      { version: older, tone: "second", feature: (row) => row.before },
      { version: newer, tone: "first", feature: (row) => row.after },
    ];
    const columns = columnsFor(older, newer, plots("Distribution", layers, group, complaints));
    shown = table({ label: "Changes", columns, rows, textOf: (row) => row.name });
    if (search.value) shown.filter(search.value);
    setChildren(holder, summary(older, newer, rows), complaints, shown.element);
  }

  const group = shared.includes(firstGroup) ? firstGroup : undefined;
  draw(group);
  const groups = groupPicker(shared, group, (picked) => {
    onGroup(picked);
    draw(picked);
  });
  const only = (these, those) => [...these].filter((label) => !those.has(label));
  const differences = [
    ...optionChanges(older, newer).map(({ name, before, after }) => [name, `${before} → ${after}`]),
    ["groups added", listed(only(after, before))],
    ["groups removed", listed(only(before, after))],
  ].filter(([, text]) => text);
  return [
    h("div", { class: "toolbar" }, picker, groups, search),
    differences.length > 0 &&
      h(
        "dl",
        { class: "message warning settings", "aria-label": "Other changes" },
        differences.map(([name, text]) => [h("dt", name), h("dd", excerpt(text))]),
      ),
    holder,
  ];
}

function summary(older, newer, rows) {
  const changed = rows.filter((row) => row.size > 0).length;
  const text =
    older.digest === newer.digest
      ? "The two give the same results."
      : `${number(changed)} of ${counted(rows.length, "feature")} changed. The largest change comes first.`;
  const entry = ({ version, n_samples: samples }) =>
    `v${version}, ${samples === null ? "known statistics" : counted(samples, "sample")}`;
  return h(
    "div",
    { class: "title" },
    h("p", text),
    legend(["second", entry(older)], ["first", entry(newer)]),
  );
}

function columnsFor(older, newer, plot) {
  const sides = [
    ["before", older],
    ["after", newer],
  ];
  const both = (label, name, write) =>
    sides.map(([side, { version }]) =>
      numbers(
        `${label} v${version}`,
        (row) => row[side]?.[name],
        (value, row) => write(value, row[side]),
      ),
    );
  const shift = (label, name, hint) => ({
    ...numbers(
      label,
      (row) => row[name],
      (value) => fixed(value, 2, "exceptZero"),
      hint,
    ),
    sortBy: (row) => (row[name] == null ? null : Math.abs(row[name])),
  });
  const ratio = (label, name, hint) =>
    numbers(
      label,
      (row) => row[name],
      (value) => (value == null ? NONE : `×${fixed(value, 2)}`),
      hint,
    );
  return [
    {
      label: "Feature",
      sortBy: (row) => row.name,
      cell: (row) => [row.name, row.note && tag(row.note, "alert")],
    },
    plot,
    shift(
      "Mean shift",
      "shift",
      `The change of the mean, in standard deviations of v${older.version}`,
    ),
    ratio("Std ratio", "ratio", "The newer standard deviation over the older"),
    !(isPlain(older) && isPlain(newer)) && [
      shift(
        "Centre shift",
        "centerShift",
        `The change of the centre, in scales of v${older.version}`,
      ),
      ratio("Scale ratio", "scaleRatio", "The newer scale over the older"),
    ],
    both("Mean", "mean", (value, feature) => number(value, feature?.std)),
    both("Std", "std", (value) => number(value)),
    both("Missing", "missingRate", percent),
  ]
    .flat()
    .filter(Boolean);
}

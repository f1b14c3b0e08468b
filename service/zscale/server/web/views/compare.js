// The version on show, held against another.

import { currentPlace, go } from "../address.js";
import { get } from "../api.js";
import { featureChanges, hasChanged, otherChanges, sharedGroups } from "../changes.js";
import { h, setChildren } from "../dom.js";
import { counted, listed, number, percent } from "../format.js";
import { excerpt, numbers, ratios, shifts, tag } from "../parts/cells.js";
import { explorer } from "../parts/explorer.js";
import { awaited, empty, lostGroup } from "../parts/messages.js";
import { versionPicker } from "../parts/pickers.js";
import { distributions, legend } from "../parts/plot.js";
import { featuresOf, isPlain } from "../statistics.js";

export function compare(known, place, choose) {
  const { version, versionNumbers } = known;
  const against = place.against ?? neighbourOf(version.version, versionNumbers);
  if (!against) return empty("This is the only version, so there is nothing to compare.");
  const picker = versionPicker("Compare with", known, against, (picked) =>
    go({ ...currentPlace(), version: version.version, against: picked }),
  );
  const controls = h("div", { class: "contents" });

  function comparison(other) {
    const [older, newer] = [other, version].sort((a, b) => a.version - b.version);
    const groups = sharedGroups(older, newer);
    const lost =
      place.group && !groups.includes(place.group) && lostGroup(place.group, other.version);
    const others = otherChanges(older, newer);
    const shown = explorer({
      groups,
      group: lost ? undefined : place.group,
      onGroup(group) {
        if (lost) lost.remove();
        choose({ group, against });
      },
      contentFor: (group) => changesIn(older, newer, group, others),
    });
    setChildren(controls, shown.picker, shown.search);
    return [lost, others.length > 0 && changeList(others), shown.element];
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

function changesIn(older, newer, group, others) {
  const rows = featureChanges(older, newer, group);
  const layers = [
    { version: older, tone: "second", feature: (row) => row.note !== "other units" && row.before },
    { version: newer, tone: "first", feature: (row) => row.after },
  ];
  const { column, complaints } = distributions(layers, group);
  const intro = [summary(older, newer, rows, group), complaints];
  return { label: "Changes", columns: columnsFor(older, newer, column, others), rows, intro };
}

function changeList(changes) {
  return h(
    "dl",
    { class: "message warning settings", "aria-label": "Other changes" },
    changes.map(([name, text]) => [h("dt", name), h("dd", excerpt(text))]),
  );
}

function summary(older, newer, rows, group) {
  const changed = rows.filter(hasChanged).length;
  const groups = [...new Set(rows.flatMap((row) => row.groups))];
  const where = groups.length ? `, in ${counted(groups.length, "group")}: ${listed(groups)}` : "";
  let text = `${number(changed)} of ${counted(rows.length, "feature")} changed${where}.`;
  if (!changed) text = "No feature's statistics or recipe changed, beyond rounding.";
  if (!changed && older.digest === newer.digest) text = "The two give the same results.";
  const entry = ({ version, n_samples: samples }) =>
    group || samples === null ? `v${version}` : `v${version}, ${counted(samples, "sample")}`;
  return h(
    "div",
    { class: "title" },
    h("p", text, changed > 1 && " The largest change comes first."),
    legend(["second", entry(older)], ["first", entry(newer)]),
  );
}

function featureCell({ name, note, what, groups }, saidAbove) {
  const own = what.filter((each) => each !== note && !saidAbove.includes(each)).join(", ");
  const inGroups = groups.length > 0 && `in ${listed(groups)}`;
  const text = [own, inGroups].filter(Boolean).join("; ");
  return [name, note && tag(note, "alert"), text && h("span", { class: "note changes" }, text)];
}

function columnsFor(older, newer, plot, others) {
  const saidAbove = others.map((change) => change.join(" "));
  const isOneDdof = older.options.ddof === newer.options.ddof;
  const both = (labelOf, name, write) =>
    Object.entries({ before: older, after: newer }).map(([side, version]) =>
      numbers(
        labelOf(version),
        (row) => row[side]?.[name],
        (value, row) => write(value, row[side]),
      ),
    );
  const titled = (label) => (each) => `${label} v${each.version}`;
  return [
    { label: "Feature", sortBy: (row) => row.name, cell: (row) => featureCell(row, saidAbove) },
    plot,
    shifts("Mean shift", (row) => row.shift, "In the older version's standard deviations"),
    ratios("Std ratio", (row) => row.ratio, "Newer over older"),
    ![older, newer].every((version) => isPlain(version, featuresOf(version))) && [
      shifts("Centre shift", (row) => row.centerShift, "In the older version's scales"),
      ratios("Scale ratio", (row) => row.scaleRatio, "Newer over older"),
    ],
    both(titled("Mean"), "mean", (value, feature) => number(value, feature?.std)),
    both(
      (each) => `Std v${each.version}${isOneDdof ? "" : ` (ddof ${each.options.ddof})`}`,
      "std",
      (value) => number(value),
    ),
    both(titled("Missing"), "missingRate", percent),
  ];
}

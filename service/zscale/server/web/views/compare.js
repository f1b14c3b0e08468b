// The service's diff from another version to the one shown, and the moves of aliases between them.

import { addressOf, currentPlace, go } from "../address.js";
import { get } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted, fixed, listed, number, percent } from "../format.js";
import { text } from "../forms/fields.js";
import { aliasesOf, moveAlias, moveButton, rollbackButton } from "../parts/aliases.js";
import { excerpt, largest, numbers, tag } from "../parts/cells.js";
import { awaited, empty, failure } from "../parts/messages.js";
import { versionPicker } from "../parts/pickers.js";
import { distributions, legend } from "../parts/plot.js";
import { searchBox, table } from "../parts/table.js";
import { recipeInWords } from "../recipes.js";
import { featuresOf, ownValue, withVectors } from "../statistics.js";

const DECIMALS = 3;
const SMALLEST_SHOWN = 10 ** -DECIMALS;
const CHANGE_HINT = "The largest difference of the results, over the base's typical values";

export function compare(context, place) {
  const { version } = context;
  const against = place.against ?? defaultBase(context);
  if (!against) {
    return [empty("This is the only version, so there is nothing to compare."), aliasCard(context)];
  }
  const picker = versionPicker("Compare with", context, against, (picked) =>
    go({ ...currentPlace(), version: version.version, against: picked }),
  );

  async function comparison() {
    const path = `datasets/${place.id}`;
    const base = await get(path, { version: against, brief: true });
    const diff = await get(`${path}/diff`, { base: base.version, version: version.version });
    return [
      summary(diff, base.digest === version.digest),
      otherChanges(diff),
      aliasCard(context, base.version),
      featureTable(diff, base, version),
    ];
  }

  return [h("div", { class: "toolbar" }, picker), awaited(comparison())];
}

/** For a version without an alias, an older one that is in use. Otherwise its neighbour. */
function defaultBase({ version: { version }, listing, versionNumbers }) {
  const targets = aliasesOf(listing).map(([, target]) => target);
  const isOlder = (other) => other < version;
  return (
    (targets.includes(version) ? undefined : targets.find(isOlder)) ??
    versionNumbers.find(isOlder) ??
    versionNumbers.findLast((other) => other > version)
  );
}

function summary({ base, version, max_change: change, added, removed, reordered }, hasOneDigest) {
  let verdict = `Results move by up to ${fixed(change, DECIMALS)}.`;
  if (change < SMALLEST_SHOWN) verdict = `Results move by less than ${SMALLEST_SHOWN}.`;
  if (change === null) verdict = "Some values lose their results.";
  if (added.length || removed.length || reordered) verdict = "The output columns change.";
  if (hasOneDigest) verdict = "The two give the same results.";
  return h("p", { class: "verdict" }, `From v${base} to v${version}: `, h("b", verdict));
}

function otherChanges({ added, removed, reordered, options, groups }) {
  const written = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
  const changes = [
    ["outputs added", listed(added, 20)],
    ["outputs removed", listed(removed, 20)],
    ["outputs", reordered && "in another order"],
    ["groups added", listed(groups.added)],
    ["groups removed", listed(groups.removed)],
    ...Object.entries(options).map(([name, { base, version }]) => [
      name,
      `${written(base ?? "none")} → ${written(version ?? "none")}`,
    ]),
  ].filter(([, words]) => words);
  if (!changes.length) return null;
  return h(
    "dl",
    { class: "message warning settings", "aria-label": "Other changes" },
    changes.map(([name, words]) => [h("dt", name), h("dd", excerpt(words))]),
  );
}

/** An alias can be promoted only from the base, so that the diff above is that of the move. */
function aliasCard({ version: { dataset_id: id, version }, listing, mayWrite }, base) {
  if (!mayWrite) return null;
  const noteField = text("note", "optional; the history keeps it", "Note on the move");
  const note = () => noteField.input.value.trim() || null;

  function action(alias, from) {
    const move = { id, alias, from, version, note };
    if (from === version) return rollbackButton(move, { "aria-label": `Roll back ${alias}` });
    if (from === base) {
      return moveButton(`Promote v${version}`, move, {
        class: "primary",
        "aria-label": `Promote to ${alias}`,
      });
    }
    const href = addressOf({ id, tab: "compare", version, against: from });
    return h("a", { href }, `Compare with v${from} first`);
  }

  const name = text("alias", "such as prod", `New alias for v${version}`);
  name.input.required = true;
  const errorSlot = h("div");

  function onsubmit(event) {
    event.preventDefault();
    moveAlias(id, name.input.value.trim(), 0, { version, note: note() }).catch((error) =>
      setChildren(errorSlot, failure(error)),
    );
  }

  return h(
    "section",
    { class: "card stack", "aria-label": "Aliases" },
    aliasesOf(listing).map(([alias, target]) =>
      h("div", { class: "actions" }, tag(`${alias} → v${target}`), action(alias, target)),
    ),
    h(
      "div",
      { class: "fields pair" },
      noteField.element,
      h(
        "form",
        { class: "with-button", onsubmit, oninput: () => setChildren(errorSlot) },
        name.element,
        h("button", { type: "submit" }, "Create"),
      ),
    ),
    errorSlot,
  );
}

function featureTable(diff, base, version) {
  const before = new Map(featuresOf(base).map((feature) => [feature.name, feature]));
  const rows = featuresOf(version).flatMap((after) => {
    const { name } = after;
    const change = ownValue(diff.features, name);
    return change ? { name, ...change, before: before.get(name), after } : [];
  });
  if (!rows.length) return empty("The two versions have no feature in common.");
  const size = (row) => row.max_change ?? Number.MAX_VALUE;
  rows.sort((a, b) => size(b) - size(a));

  const { column, errorSlot } = distributions([
    { version: base, tone: "second", feature: (row) => hasSameUnits(row) && row.before },
    { version, tone: "first", feature: (row) => row.after },
  ]);
  const both = (label, name, write) =>
    Object.entries({ before: base, after: version }).map(([side, each]) =>
      numbers(
        `${label} v${each.version}`,
        (row) => row[side][name],
        (value, row) => write(value, row[side]),
      ),
    );
  const change = (row) => row.max_change;
  const columns = [
    { label: "Feature", sortBy: (row) => row.name, cell: featureCell },
    largest(numbers("Largest change", change, (value) => fixed(value, DECIMALS), CHANGE_HINT)),
    column,
    both("Mean", "mean", (value, feature) => number(value, feature.std)),
    both("Std", "std", (value) => number(value)),
    both("Missing", "missingRate", percent),
  ];
  const entry = ({ version: each, n_samples: samples }) =>
    samples === null ? `v${each}` : `v${each}, ${counted(samples, "sample")}`;
  const search = searchBox("Filter features");
  return [
    h(
      "div",
      { class: "toolbar" },
      legend(["second", entry(base)], ["first", entry(version)]),
      search,
    ),
    errorSlot,
    table({ label: "Changes", columns, rows: withVectors(rows), search }),
  ];
}

/** Statistics of a logarithm and of the values themselves cannot share an axis. */
function hasSameUnits({ before, after }) {
  const units = ({ recipe }) => `${recipe.pre_transform} ${number(recipe.power)}`;
  return units(before) === units(after);
}

function featureCell({ name, max_change: change, group, before, after }) {
  const [old, now] = [before, after].map(recipeInWords);
  const note = (words) => h("span", { class: "note changes" }, words);
  return [
    name,
    change === null && tag("not comparable", "alert"),
    group !== null && !(change !== null && change < SMALLEST_SHOWN) && note(`most in ${group}`),
    old !== now && [note(`was: ${old}`), note(`now: ${now}`)],
  ];
}

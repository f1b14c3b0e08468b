// What differs between two versions.

import { listed, number } from "./format.js";
import { isLinear } from "./recipes.js";
import { featuresOf, groupsOf } from "./statistics.js";

// The same rows in another order give statistics that differ in their last digits.
const ROUNDING_OF_SPREAD = 1e-9;
const ROUNDING_OF_VALUE = 8 * Number.EPSILON;
const STATISTICS = { mean: "mean", std: "std", min: "min", max: "max" };
const LEARNED = { center: "centre", scale: "scale" };
const BY_FEATURE = ["gamma", "beta", "group_gamma", "group_beta", "per_feature"];

/**
 * {name, before, after, what, groups, ...measures} for each feature of either version, largest
 * change first. `what` names the changes; `groups` are those in which the feature changed.
 */
export function featureChanges(older, newer, group) {
  const rows = changesWithin(older, newer, group);
  const byName = new Map(rows.map((row) => [row.name, row]));
  for (const label of group === undefined ? sharedGroups(older, newer) : []) {
    for (const { name, before, after, what, size } of changesWithin(older, newer, label)) {
      if (!before || !after || !what.length) continue;
      const row = byName.get(name);
      row.groups.push(label);
      row.size = Math.max(row.size, size);
    }
  }
  return rows.sort((a, b) => (a.size === b.size ? hasChanged(b) - hasChanged(a) : b.size - a.size));
}

export function hasChanged({ what, groups }) {
  return what.length > 0 || groups.length > 0;
}

export function sharedGroups(older, newer) {
  const before = new Set(groupsOf(older));
  return groupsOf(newer).filter((label) => before.has(label));
}

/** [subject, text] for each change that is no single feature's. */
export function otherChanges(older, newer) {
  const [order, newOrder] = [
    common(older.features, newer.features),
    common(newer.features, older.features),
  ];
  const moved = order.findIndex((name, place) => name !== newOrder[place]);
  const from = (names) => `${moved > 0 ? "…, " : ""}${listed(names.slice(moved))}`;
  const shared = new Set(sharedGroups(older, newer));
  const ownGroups = (version) => listed(groupsOf(version).filter((label) => !shared.has(label)));
  const isShared = (name) =>
    !BY_FEATURE.includes(name) ||
    [older, newer].every(({ options }) => Number.isFinite(options[name]));
  const options = Object.keys({ ...older.options, ...newer.options }).filter(isShared);
  return [
    ["feature order", moved >= 0 && `${from(order)} → ${from(newOrder)}`],
    ...options.map((name) => [name, arrow(older.options[name], newer.options[name])]),
    ["groups added", ownGroups(newer)],
    ["groups removed", ownGroups(older)],
  ].filter(([, text]) => text);
}

function changesWithin(older, newer, group) {
  const [before, after] = [older, newer].map(
    (version) => new Map(featuresOf(version, group).map((feature) => [feature.name, feature])),
  );
  return [...new Set([...after.keys(), ...before.keys()])].map((name) => {
    const sides = { before: before.get(name), after: after.get(name) };
    return { name, ...sides, groups: [], ...measured(sides) };
  });
}

function measured({ before, after }) {
  const noted = (note) => ({ size: Infinity, note, what: [note] });
  if (!before || !after) return noted(after ? "added" : "removed");
  const settings = settingChanges(before, after);
  if (before.mean === null || after.mean === null) {
    if (before.mean === after.mean) return { size: 0, what: settings };
    return noted(after.mean === null ? "emptied" : "filled");
  }
  // Statistics of a logarithm and of the values themselves cannot be held against each other.
  if (before.recipe.pre_transform !== after.recipe.pre_transform || hasOtherPower(before, after)) {
    return { size: Infinity, note: "other units", what: settings };
  }

  const change = (name, spread) => difference(before[name], after[name], spread);
  const shiftOf = (name, unit) => change(name, before[unit]) && change(name, 0) / before[unit];
  const ratioOf = (name) => (change(name, before[name]) ? after[name] / before[name] : 1);
  const [shift, ratio] = [shiftOf("mean", "std"), ratioOf("std")];
  const hasScales = isLinear(before.recipe) && isLinear(after.recipe);
  const [centerShift, scaleRatio] = hasScales ? [shiftOf("center", "scale"), ratioOf("scale")] : [];
  // Each is about the distance that a typical standardized value moves, so they can be ranked.
  const moves = [shift, Math.log(ratio), centerShift ?? 0, Math.log(scaleRatio ?? 1)].map(Math.abs);
  if (!hasScales && before.recipe.method !== after.recipe.method) moves.push(Infinity);
  const size = ["gamma", "beta", "missingRate"].reduce(
    (sum, name) => sum + Math.abs(change(name, 1)),
    Math.max(...moves),
  );
  const differing = (labels) =>
    Object.keys(labels).flatMap((name) => (change(name, before.std) ? labels[name] : []));
  const statistics = differing(STATISTICS);
  const what = [
    ...settings,
    ...(statistics.length || settings.length ? statistics : differing(LEARNED)),
    ...(change("missingRate", 1) ? ["missing rate"] : []),
  ];
  return { shift, ratio, centerShift, scaleRatio, size, what };
}

/** Such as "gamma 1 → 3". */
function settingChanges(before, after) {
  const [old, now] = [before, after].map(({ recipe, gamma, beta }) => ({ ...recipe, gamma, beta }));
  const step = now.power - old.power;
  const powers = [old, now].map(({ power }) => (power === null ? null : number(power, step)));
  return Object.keys(now).flatMap((name) => {
    const text =
      name === "power"
        ? hasOtherPower(before, after) && arrow(...powers)
        : arrow(old[name], now[name]);
    return text ? `${name} ${text}` : [];
  });
}

function hasOtherPower(before, after) {
  const [old, now] = [before.recipe.power, after.recipe.power];
  return (old === null) !== (now === null) || difference(old, now, 1) !== 0;
}

/** 0 if either is not known, or if rounding explains it. */
function difference(before, after, spread) {
  if (before === null || after === null) return 0;
  const rounding = ROUNDING_OF_SPREAD * spread + ROUNDING_OF_VALUE * Math.abs(before);
  return Math.abs(after - before) > rounding ? after - before : 0;
}

/** "before → after", or null if they are equal. */
function arrow(before, after) {
  if (JSON.stringify(before) === JSON.stringify(after)) return null;
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
  return `${text(before ?? "none")} → ${text(after ?? "none")}`;
}

function common(names, others) {
  const known = new Set(others);
  return names.filter((name) => known.has(name));
}

// What differs between two versions.

import { featuresOf } from "./statistics.js";

/** {name, before, after, ...measures} for each feature of either version, largest change first. */
export function featureChanges(older, newer, group) {
  const [before, after] = [older, newer].map(
    (version) => new Map(featuresOf(version, group).map((feature) => [feature.name, feature])),
  );
  return [...new Set([...after.keys(), ...before.keys()])]
    .map((name) => measured(name, before.get(name), after.get(name)))
    .sort((a, b) => (a.size === b.size ? 0 : b.size - a.size));
}

/** {name, before, after} for each option that differs, with its values as JSON. */
export function optionChanges(older, newer) {
  return Object.keys(newer.options)
    .map((name) => {
      const [before, after] = [older, newer].map(({ options }) => JSON.stringify(options[name]));
      return { name, before, after };
    })
    .filter(({ before, after }) => before !== after);
}

function measured(name, before, after) {
  const change = { name, before, after };
  if (!before || !after) return { ...change, size: Infinity, note: after ? "added" : "removed" };
  if (before.mean === null || after.mean === null) {
    if (before.mean === after.mean) return { ...change, size: 0 };
    return { ...change, size: Infinity, note: after.mean === null ? "emptied" : "filled" };
  }
  const shift = relative(after.mean - before.mean, before.std);
  const ratio = after.std === before.std ? 1 : after.std / before.std;
  const centerShift = relative(after.center - before.center, before.scale);
  const scaleRatio = after.scale / before.scale;
  // Each is about the distance that a typical standardized value moves, so they can be ranked.
  const moves = [shift, Math.log(ratio), centerShift, Math.log(scaleRatio)].map(Math.abs);
  const size = ["gamma", "beta", "missingRate"]
    .filter((each) => before[each] !== null && after[each] !== null)
    .reduce((sum, each) => sum + Math.abs(after[each] - before[each]), Math.max(...moves));
  return { ...change, shift, ratio, centerShift, scaleRatio, size };
}

function relative(amount, unit) {
  return amount === 0 ? 0 : amount / unit;
}

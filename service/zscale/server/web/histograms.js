// Fetching histograms for the features on show, many to a request.

import { LONGEST_QUERY, get, lengthInQuery } from "./api.js";

const BINS = 24;

/**
 * Gives a function from a feature's name, and perhaps a range, to a promise of its {edges, counts}.
 * `options` are the route's.
 */
export function histogramsOf(version, options) {
  const known = new Map();
  let batch = null;

  async function send(wanted) {
    await null; // lets the rest of the table's rows join
    if (batch?.wanted === wanted) batch = null;
    const { features } = await get(`datasets/${version.dataset_id}/histograms`, {
      version: version.version,
      ...options,
      bins: BINS,
      features: JSON.stringify([...wanted.keys()]),
      ranges: JSON.stringify(Object.fromEntries([...wanted].filter(([, range]) => range))),
    });
    return features;
  }

  return (name, range) => {
    if (!known.has(name)) {
      const length = lengthInQuery([name, name, range]);
      if (!batch || batch.length + length > LONGEST_QUERY) {
        const wanted = new Map();
        batch = { wanted, length: 0, answer: send(wanted) };
      }
      batch.wanted.set(name, range);
      batch.length += length;
      known.set(
        name,
        batch.answer.then((features) => features[name]),
      );
    }
    return known.get(name);
  };
}

// Fetches histograms for the visible features, many in one request.

import { get } from "./api.js";

const BINS = 24;
const LONGEST_QUERY = 6000; // proxies often refuse an address of more than 8 kB

/**
 * Gives a function from a feature's name, and perhaps a range, to a promise of {histogram, results}.
 * Either may be null. `options` are the route's.
 */
export function histogramsOf(version, options) {
  const cache = new Map();
  let batch = null;

  async function send(wanted) {
    await null; // lets the rest of the table's rows join
    if (batch?.wanted === wanted) batch = null;
    return get(`datasets/${version.dataset_id}/histograms`, {
      version: version.version,
      ...options,
      bins: BINS,
      features: JSON.stringify([...wanted.keys()]),
      ranges: JSON.stringify(Object.fromEntries([...wanted].filter(([, range]) => range))),
    });
  }

  return (name, range) => {
    if (!cache.has(name)) {
      const length = lengthInQuery([name, name, range]);
      if (!batch || batch.length + length > LONGEST_QUERY) {
        const wanted = new Map();
        batch = { wanted, length: 0, answer: send(wanted) };
      }
      batch.wanted.set(name, range);
      batch.length += length;
      const pick = (all) => ({ histogram: all.features[name], results: all.results?.[name] });
      cache.set(name, batch.answer.then(pick));
    }
    return cache.get(name);
  };
}

function lengthInQuery(value) {
  return new URLSearchParams({ value: JSON.stringify(value) }).toString().length;
}

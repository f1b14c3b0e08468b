// Fetching histograms for the features on show, many to a request.

import { get } from "./api.js";

const BINS = 24;
const LONGEST_QUERY = 6000; // proxies often refuse an address of more than 8 kB

/** Gives a function from a feature's name and a range to a promise of its {edges, counts}. */
export function histogramsOf(version, group) {
  const known = new Map();
  let batch = null;

  async function send(wanted) {
    await null; // lets the rest of the table's rows join
    if (batch?.wanted === wanted) batch = null;
    const { features } = await get(`datasets/${version.dataset_id}/histograms`, {
      version: version.version,
      group,
      bins: BINS,
      features: JSON.stringify([...wanted.keys()]),
      ranges: JSON.stringify(Object.fromEntries(wanted)),
    });
    return features;
  }

  return (name, range) => {
    if (!known.has(name)) {
      const length = new URLSearchParams({ name: JSON.stringify([name, name, range]) }).toString()
        .length;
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

// Which partitions stand out from the others. This guides the eye; `/drift` is the test.

export const FEWEST_PARTITIONS = 8;

const TAIL = 0.1; // of the partitions, at each end, are left out of the usual range
const FENCE = 3; // widths of that range
const LEAST_CHANGE = 0.1; // in standard deviations, as a logarithm or as a rate

/** For each of a feature's {mean, std, missingRate}, the names of those measures that stand out. */
export function outlyingMeasures(points) {
  const stds = points.map(({ std }) => std);
  const usualStd = usualRange(stds)?.[1] ?? 0;
  const logStds = stds.map((std) => (std === null ? null : Math.log(std)));
  const flags = {
    mean: areOutlying(
      points.map(({ mean }) => mean),
      LEAST_CHANGE * usualStd,
    ),
    spread: areOutlying(logStds, LEAST_CHANGE),
    "missing rate": areOutlying(
      points.map(({ missingRate }) => missingRate),
      LEAST_CHANGE,
    ),
  };
  return points.map((_, place) => Object.keys(flags).filter((measure) => flags[measure][place]));
}

/** Tukey's fences, around a range that a few bad partitions cannot widen. */
function areOutlying(values, leastChange) {
  const range = usualRange(values);
  if (!range) return [];
  const [low, high] = range;
  const margin = Math.max(FENCE * (high - low), leastChange, 1e-12 * Math.abs(high));
  return values.map((value) => value !== null && (value < low - margin || value > high + margin));
}

function usualRange(values) {
  const known = values.filter((value) => value !== null).sort((a, b) => (a > b) - (a < b));
  if (known.length < FEWEST_PARTITIONS) return null;
  const cut = Math.ceil(TAIL * known.length);
  return [known[cut], known.at(-1 - cut)];
}

// The small plot of a feature: its range, mean and standard deviation, under its histogram.

import { h, setChildren, svg } from "../dom.js";
import { histogramsOf } from "../histograms.js";
import { failure } from "./messages.js";

const WIDTH = 200;
const BARS_HEIGHT = 24;
const LANE_HEIGHT = 9;
const REACH = 3; // standard deviations on each side, where the extremes are not known

/**
 * A table's column of plots. A layer is {version?, tone, feature(row)}; all share a row's axis.
 * If histograms cannot be had, `complaints` gets the reason.
 */
export function plots(label, layers, group, complaints) {
  const fetchers = layers.map(
    ({ version }) => version?.options.quantiles && histogramsOf(version, version.groups && group),
  );
  const barsHeight = fetchers.some(Boolean) ? BARS_HEIGHT : 0;

  function cell(row) {
    const features = layers.map((layer) => layer.feature(row));
    const drawn = features.filter(hasValues);
    if (!drawn.length) return h("span", { class: "quiet" }, "no values");
    const x = axis(drawn);
    const height = barsHeight + LANE_HEIGHT * layers.length + 2;
    const bars = svg("g");
    const lanes = features.map((feature, place) => {
      const y = barsHeight + 1 + LANE_HEIGHT * (place + 0.5);
      return hasValues(feature) && svg("g", { class: layers[place].tone }, lane(feature, x, y));
    });
    const wanted = features.map(
      (feature, place) =>
        hasValues(feature) && fetchers[place] && fetchers[place](feature.name, span(drawn)),
    );
    Promise.all(wanted).then(
      (histograms) => setChildren(bars, overlaid(histograms, layers, x)),
      (error) => setChildren(complaints, failure(error)),
    );
    // The same numbers stand beside the plot, so a screen reader can skip it.
    const frame = { viewBox: `0 0 ${WIDTH} ${height}`, preserveAspectRatio: "none", height };
    return svg("svg", { ...frame, "aria-hidden": "true" }, bars, lanes);
  }

  const hint = "The line is the range, the tick the mean, and the band one std on each side.";
  return { label, hint, kind: "plot", cell };
}

export function legend(...entries) {
  return h(
    "p",
    { class: "legend" },
    entries.map(([tone, text]) => h("span", { class: tone }, text)),
  );
}

function hasValues(feature) {
  return feature?.mean != null && feature.std != null;
}

function span(features) {
  return [
    Math.min(...features.map(({ min, mean, std }) => min ?? mean - REACH * std)),
    Math.max(...features.map(({ max, mean, std }) => max ?? mean + REACH * std)),
  ];
}

function axis(features) {
  const [least, most] = span(features);
  const low = Math.min(least, ...features.map(({ mean, std }) => mean - std));
  const high = Math.max(most, ...features.map(({ mean, std }) => mean + std));
  return (value) => WIDTH * (high > low ? (value - low) / (high - low) : 0.5);
}

function lane({ min, max, mean, std }, x, y) {
  const band = { x: x(mean - std), width: x(mean + std) - x(mean - std), y: y - 2.5, height: 5 };
  return [
    min != null && svg("path", { class: "range", d: `M${x(min)} ${y}H${x(max)}` }),
    svg("rect", { class: "band", ...band }),
    svg("path", { class: "mean", d: `M${x(mean)} ${y - 4}v8` }),
  ];
}

/** Bars show shares, so that versions of different sizes can be compared. */
function overlaid(histograms, layers, x) {
  const shares = histograms.map((histogram) => {
    const counts = histogram ? histogram.counts : [];
    const total = counts.reduce((sum, count) => sum + count, 0);
    return counts.map((count) => count / total);
  });
  const tallest = Math.max(...shares.flat());
  return histograms.map((histogram, place) => {
    if (!histogram) return null;
    const outline = shares[place].map((share, bin) => {
      if (!share) return "";
      const [left, right] = [x(histogram.edges[bin]), x(histogram.edges[bin + 1])];
      const width = Math.max(right - left - 1, 1.5);
      const height = Math.max((BARS_HEIGHT - 1) * (share / tallest), 1); // one outlier still shows
      return `M${(left + right - width) / 2} ${BARS_HEIGHT}v${-height}h${width}v${height}z`;
    });
    return svg("path", { class: `bars ${layers[place].tone}`, d: outline.join("") });
  });
}

// The small plots: a feature's range, mean and standard deviation, under its histogram.
// A layer is {tone, feature(row)}, and all the layers of a row share its axis.

import { h, setChildren, svg } from "../dom.js";
import { number } from "../format.js";
import { histogramsOf } from "../histograms.js";
import { orNone } from "./cells.js";
import { awaited, failure } from "./messages.js";

const WIDTH = 200;
const BARS_HEIGHT = 24;
const LANE_HEIGHT = 9;
const REACH = 3; // standard deviations on each side, where the extremes are not known

/** A column for layers that have a `version`, and an element that says if histograms failed. */
export function distributions(layers, group) {
  const complaints = h("div");
  const fetchers = layers.map(({ version }) =>
    version.options.quantiles ? histogramsOf(version, { group: version.groups && group }) : null,
  );

  function cell(row) {
    const features = layers.map((layer) => layer.feature(row));
    const drawn = features.filter(hasValues);
    if (!drawn.length) return orNone(null);
    const range = rangeOf(drawn);
    const x = axis(range, drawn);
    const plot = lanes(layers, features, x, fetchers.some(Boolean) ? BARS_HEIGHT : 0);
    const wanted = features.map(
      (each, place) => hasValues(each) && fetchers[place]?.(each.name, range),
    );
    Promise.all(wanted).then(
      (histograms) => plot.prepend(...bars(layers, histograms, x)),
      (error) => setChildren(complaints, failure(error)),
    );
    return plot;
  }

  return { column: { label: "Distribution", kind: "plot", cell }, complaints };
}

/** A column for what a transform makes of the fitted values. `resultRange(row)` is [low, high]. */
export function results(version, group, resultRange) {
  const options = { group: version.groups && group, standardized: true };
  const histogramOf = version.options.quantiles && histogramsOf(version, options);

  function plot([low, high], histogram) {
    const x = axis([low, high], []);
    const top = histogram ? BARS_HEIGHT : 0;
    const frame = {
      viewBox: `0 0 ${WIDTH} ${top + 8}`,
      preserveAspectRatio: "none",
      height: top + 8,
    };
    return [
      svg(
        "svg",
        { ...frame, class: "second", "aria-hidden": "true" },
        bars([{ tone: "second" }], [histogram], x),
        svg("path", { class: "range", d: `M${x(low)} ${top + 4}H${x(high)}` }),
        low < 0 && high > 0 && svg("path", { class: "mean", d: `M${x(0)} ${top}v8` }),
      ),
      ends(number(low), number(high)),
    ];
  }

  function cell(row) {
    if (!hasValues(row)) return orNone(null);
    if (!histogramOf) return resultRange(row) ? plot(resultRange(row)) : orNone(null);
    const drawn = (found) => plot([found.edges[0], found.edges.at(-1)], found);
    return awaited(histogramOf(row.name).then(drawn));
  }

  return { label: "Result", kind: "plot labelled", cell };
}

/** Labels for the two ends of the axis above. */
export function ends(left, right) {
  return h("p", { class: "ends" }, h("span", left), " ", h("span", right));
}

/** A column for features in standard deviations. Zero is in the middle of every row. */
export function spreads(layers) {
  function cell(row) {
    const features = layers.map((layer) => layer.feature(row));
    if (!features.every(hasValues)) return orNone(null);
    const reach = Math.max(REACH, ...features.map(({ mean, std }) => Math.abs(mean) + std));
    return lanes(layers, features, axis([-reach, reach], features), 0);
  }

  const hint = "The mean, and one standard deviation on each side";
  return { label: "Mean and spread", hint, kind: "plot", cell };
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

function rangeOf(features) {
  return [
    Math.min(...features.map(({ min, mean, std }) => min ?? mean - REACH * std)),
    Math.max(...features.map(({ max, mean, std }) => max ?? mean + REACH * std)),
  ];
}

/** A skewed feature's band reaches past its extremes, so the axis makes room for it. */
function axis([least, most], features) {
  const low = Math.min(least, ...features.map(({ mean, std }) => mean - std));
  const high = Math.max(most, ...features.map(({ mean, std }) => mean + std));
  return (value) => WIDTH * (high > low ? (value - low) / (high - low) : 0.5);
}

function lanes(layers, features, x, top) {
  const height = top + LANE_HEIGHT * layers.length + 2;
  const frame = { viewBox: `0 0 ${WIDTH} ${height}`, preserveAspectRatio: "none", height };
  return svg(
    "svg",
    { ...frame, "aria-hidden": "true" }, // the same numbers stand beside it
    features.map((feature, place) => {
      const y = top + 1 + LANE_HEIGHT * (place + 0.5);
      return hasValues(feature) && svg("g", { class: layers[place].tone }, lane(feature, x, y));
    }),
  );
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
function bars(layers, histograms, x) {
  const shares = histograms.map((histogram) => {
    const counts = histogram ? histogram.counts : [];
    const total = counts.reduce((sum, count) => sum + count, 0);
    return counts.map((count) => count / total);
  });
  const tallest = Math.max(...shares.flat());
  return histograms.flatMap((histogram, place) => {
    if (!histogram) return [];
    const outline = shares[place].map((share, bin) => {
      if (!share) return "";
      const [left, right] = [x(histogram.edges[bin]), x(histogram.edges[bin + 1])];
      const width = Math.max(right - left - 1, 1.5);
      const height = Math.max((BARS_HEIGHT - 1) * (share / tallest), 1); // a rare value still shows
      return `M${(left + right - width) / 2} ${BARS_HEIGHT}v${-height}h${width}v${height}z`;
    });
    return svg("path", { class: `bars ${layers[place].tone}`, d: outline.join("") });
  });
}

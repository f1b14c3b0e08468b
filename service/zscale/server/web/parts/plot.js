// The small plots: a feature's range, mean and standard deviation, under its histogram;
// a categorical feature's labels; and a vector's elements.
// A layer is {tone, feature(row)}, and all the layers of a row share its axis.

import { h, setChildren, svg } from "../dom.js";
import { listed, number, percent } from "../format.js";
import { histogramsOf } from "../histograms.js";
import { excerpt, orNone } from "./cells.js";
import { awaited, failure } from "./messages.js";

const WIDTH = 200;
const BARS_HEIGHT = 24;
const LANE_HEIGHT = 9;
const SHOWN_LABELS = 5;
const MAX_LABELS = 200; // more, when they are expanded
const REACH = 3; // standard deviations on each side, where the extremes are not known

/** A column for layers that have a `version`, and an element that says if histograms failed. */
export function distributions(layers, group) {
  const errorSlot = h("div");
  const fetchers = layers.map(({ version }) =>
    histogramsOf(version, { group: version.groups && group }),
  );

  function cell(row) {
    const features = layers.map((layer) => layer.feature(row));
    if (features.at(-1).categories) return categoryBars(layers, features, group);
    const drawn = features.filter(hasValues);
    if (!drawn.length) return orNone(null);
    const range = rangeOf(drawn);
    const x = axis(range, drawn);
    const plot = lanes(layers, features, x, 0);
    const wanted = features.map(
      (each, index) => hasValues(each) && fetchers[index](each.name, range),
    );

    function addBars(answers) {
      const histograms = answers.map((answer) => answer.histogram);
      if (!histograms.some(Boolean)) return;
      const taller = lanes(layers, features, x, BARS_HEIGHT);
      taller.prepend(...bars(layers, histograms, x));
      plot.replaceWith(taller);
    }

    Promise.all(wanted).then(addBars, (error) => setChildren(errorSlot, failure(error)));
    return plot;
  }

  const vectorCell = (rows) => profile(layers, rows);
  return { column: { label: "Distribution", kind: "plot", cell, vectorCell }, errorSlot };
}

/** A column for what a transform gives for the fitted values, as the service reports it. */
export function results(version, group) {
  const fetchResults = histogramsOf(version, { group, standardized: true });

  function plot({ histogram, results: overview }) {
    if (!overview) return orNone(null);
    const { min, max, filled } = overview;
    const x = axis([min, max], []);
    const top = histogram ? BARS_HEIGHT : 0;
    return [
      frame(
        top + 8,
        svg(
          "g",
          { class: "second" },
          histogram && resultBars(histogram, x),
          svg("path", { class: "range", d: `M${x(min)} ${top + 4}H${x(max)}` }),
          min < 0 && max > 0 && svg("path", { class: "mean", d: `M${x(0)} ${top}v8` }),
        ),
      ),
      ends(number(min), number(max)),
      filledShare(filled),
    ];
  }

  function cell({ name, categories, recipe, missingRate }) {
    if (!categories) return awaited(fetchResults(name).then(plot));
    const outputs = version.outputs.filter((each) => each.startsWith(`${name}=`));
    return [
      excerpt(recipe.categorical === "one_hot" ? listed(outputs) : "a number for each label"),
      typeof recipe.fill === "string" && filledShare(missingRate),
    ];
  }

  const filledShare = (share) => share > 0 && legend(["filled", `${percent(share)} filled`]);
  return { label: "Result", kind: "plot labelled", cell };
}

/** The results of filled values stand on top of the others. */
function resultBars({ edges, counts, filled }, x) {
  const totals = counts.map((count, bin) => count + filled[bin]);
  const tallest = Math.max(...totals);
  const heights = (these) => these.map((count) => count / tallest);
  return [
    svg("path", { class: "bars", d: outline(edges, heights(counts), x) }),
    svg("path", { class: "filled", d: outline(edges, heights(filled), x, heights(counts)) }),
  ];
}

/** The most frequent labels, with a bar for each layer's share. Counts are never by group. */
function categoryBars(layers, features, group) {
  const shares = features.map((feature) => {
    const entries = Object.entries(feature?.categories ?? {});
    const total = entries.reduce((sum, [, count]) => sum + count, 0) || 1;
    return new Map(entries.map(([label, count]) => [label, count / total]));
  });
  const largestShare = (label) => Math.max(...shares.map((each) => each.get(label) ?? 0));
  const labels = [...new Set(shares.flatMap((each) => [...each.keys()]))].sort(
    (a, b) => largestShare(b) - largestShare(a),
  );
  const bar = (label) => (each, index) => {
    const width = (WIDTH * (each.get(label) ?? 0)) / (largestShare(labels[0]) || 1);
    const shape = { y: LANE_HEIGHT * index + 1, height: LANE_HEIGHT - 2, width };
    return svg("rect", { class: `band ${layers[index].tone}`, ...shape });
  };
  const line = (label) => [
    h("dt", { title: label }, label),
    h("dd", frame(LANE_HEIGHT * layers.length, shares.map(bar(label)))),
    h("dd", shares.map((each) => percent(each.get(label))).join(" → ")),
  ];
  const lines = (these) => h("dl", { class: "categories" }, these.map(line));
  const rest = labels.slice(SHOWN_LABELS);
  const more = h("details", h("summary", `${number(rest.length)} more`));
  const expand = () =>
    more.append(
      lines(rest.slice(0, MAX_LABELS)),
      rest.length > MAX_LABELS ? `and ${number(rest.length - MAX_LABELS)} rarer ones` : "",
    );
  more.addEventListener("toggle", expand, { once: true });
  return [
    lines(labels.slice(0, SHOWN_LABELS)),
    rest.length > 0 && more,
    group && h("span", { class: "note" }, "in all groups together"),
  ];
}

/** A vector's elements from left to right, each as its mean and one standard deviation around it. */
function profile(layers, rows) {
  const series = layers.map((layer) => rows.map((row) => layer.feature(row)));
  const drawn = series.flat().filter(hasValues);
  if (!drawn.length) return null;
  const low = drawn.reduce((least, { mean, std }) => Math.min(least, mean - std), Infinity);
  const high = drawn.reduce((most, { mean, std }) => Math.max(most, mean + std), -Infinity);
  const y = (value) => BARS_HEIGHT * (high > low ? (high - value) / (high - low) : 0.5);
  const step = WIDTH / rows.length;
  const marks = (features, layer) => {
    const width = (0.8 * step) / layers.length;
    const path = (kind, shape) => {
      const each = (feature, index) =>
        hasValues(feature) ? shape(feature, step * (index + 0.1) + width * layer) : "";
      return svg("path", { class: kind, d: features.map(each).join("") });
    };
    return svg(
      "g",
      { class: layers[layer].tone },
      path(
        "band",
        ({ mean, std }, x) => `M${x} ${y(mean - std)}V${y(mean + std)}h${width}V${y(mean - std)}z`,
      ),
      path("mean", ({ mean }, x) => `M${x} ${y(mean)}h${width}`),
    );
  };
  return frame(BARS_HEIGHT, series.map(marks));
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

/** Screen readers skip a plot, since the same numbers stand beside it. */
function frame(height, ...children) {
  const box = { viewBox: `0 0 ${WIDTH} ${height}`, preserveAspectRatio: "none", height };
  return svg("svg", { ...box, "aria-hidden": "true" }, children);
}

function lanes(layers, features, x, top) {
  return frame(
    top + LANE_HEIGHT * layers.length + 2,
    features.map((feature, index) => {
      const y = top + 1 + LANE_HEIGHT * (index + 0.5);
      return hasValues(feature) && svg("g", { class: layers[index].tone }, lane(feature, x, y));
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
  return histograms.flatMap((histogram, index) => {
    if (!histogram) return [];
    const heights = shares[index].map((share) => share / tallest);
    const d = outline(histogram.edges, heights, x);
    return svg("path", { class: `bars ${layers[index].tone}`, d });
  });
}

/** The path of a histogram's bars. `heights`, and the `bases` that they stand on, are up to 1. */
function outline(edges, heights, x, bases = []) {
  const bar = (fraction, bin) => {
    if (!fraction) return "";
    const [left, right] = [x(edges[bin]), x(edges[bin + 1])];
    const width = Math.max(right - left - 1, 1.5);
    const height = Math.max((BARS_HEIGHT - 1) * fraction, 1); // a rare value still shows
    const bottom = BARS_HEIGHT - (BARS_HEIGHT - 1) * (bases[bin] ?? 0);
    return `M${(left + right - width) / 2} ${bottom}v${-height}h${width}v${height}z`;
  };
  return heights.map(bar).join("");
}

// One feature's mean and spread over time, beside those of the fit.

import { h, svg } from "../dom.js";
import { ends } from "./plot.js";

const WIDTH = 600;
const HEIGHT = 48;

/**
 * A point is {at, mean, std, isOutlying, text}, with `at` from 0 to 1. `fit` is {mean, std}.
 * `labels` are those of the two ends of the time axis.
 */
export function timeline(points, fit, labels) {
  const known = points.filter(({ mean }) => mean !== null);
  const spans = [...known, fit].filter(({ mean }) => mean !== null);
  const low = Math.min(...spans.map(({ mean, std }) => mean - std));
  const high = Math.max(...spans.map(({ mean, std }) => mean + std));
  const y = (value) => HEIGHT * (high > low ? (high - value) / (high - low) : 0.5);
  const x = (point) => WIDTH * (0.01 + 0.98 * point.at);

  const path = (kind, steps) => svg("path", { class: kind, d: steps.join("") });
  const marks = (tone, these) =>
    svg(
      "g",
      { class: tone },
      path(
        "range",
        these.map((each) => `M${x(each)} ${y(each.mean - each.std)}V${y(each.mean + each.std)}`),
      ),
      path(
        "mean",
        these.map((each) => `M${x(each)} ${y(each.mean)}h0.01`),
      ),
    );
  const zone = fit.mean !== null && {
    y: y(fit.mean + fit.std),
    height: Math.max(y(fit.mean - fit.std) - y(fit.mean + fit.std), 1),
  };
  // Without a mean, a point that stands out has no height of its own.
  const gaps = points.filter(({ mean, isOutlying }) => mean === null && isOutlying);
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      preserveAspectRatio: "none",
      height: HEIGHT,
      "aria-hidden": "true",
    },
    zone && svg("rect", { class: "zone", width: WIDTH, ...zone }),
    marks(
      "first",
      known.filter((each) => !each.isOutlying),
    ),
    marks(
      "outlying",
      known.filter((each) => each.isOutlying),
    ),
    svg(
      "g",
      { class: "outlying" },
      path(
        "range gap",
        gaps.map((each) => `M${x(each)} 0V${HEIGHT}`),
      ),
    ),
  );

  function onpointermove({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    const distance = (point) => Math.abs(x(point) / WIDTH - (clientX - left) / width);
    element.title = points.reduce((a, b) => (distance(b) < distance(a) ? b : a)).text;
  }

  const element = h("div", { class: "timeline", onpointermove }, plot, ends(...labels));
  return element;
}

// One feature's mean and spread over time, beside those of the fit.

import { h, setChildren, svg } from "../dom.js";
import { ends } from "./plot.js";

const WIDTH = 600;
const HEIGHT = 48;

/**
 * A point is {at, mean, std, isOutlying, text()}, with `at` from 0 to 1. `fit` is {mean, std},
 * and may have the `top` of the axis. `labels` are those of the two ends of the time axis.
 */
export function timeline(points, fit, labels) {
  const known = points.filter(({ mean }) => mean !== null);
  const spans = [...known, fit].filter(({ mean }) => mean !== null);
  const low = spans.reduce((least, { mean, std }) => Math.min(least, mean - std), Infinity);
  const high = spans.reduce(
    (most, { mean, std }) => Math.max(most, mean + std),
    fit.top ?? -Infinity,
  );
  const y = (value) => HEIGHT * (high > low ? 0.05 + (0.9 * (high - value)) / (high - low) : 0.5);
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
  // Without a mean, an outlying point is drawn as a dashed line.
  const gaps = points.filter(({ mean, isOutlying }) => mean === null && isOutlying);
  const cursor = path("cursor", []);
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      preserveAspectRatio: "none",
      height: HEIGHT,
      "aria-hidden": "true",
    },
    zone && svg("rect", { class: "zone", width: WIDTH, ...zone }),
    cursor,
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

  // The numbers of the selected point take the place of the axis labels.
  const caption = h("div", { "aria-live": "polite" }, ends(...labels));
  const inOrder = points.toSorted((a, b) => a.at - b.at);
  let selected = null;

  function select(point) {
    if (point === selected) return;
    selected = point;
    cursor.setAttribute("d", point ? `M${x(point)} 0V${HEIGHT}` : "");
    setChildren(caption, point ? h("p", { class: "readout" }, point.text()) : ends(...labels));
  }

  function selectNearest({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    const distance = (point) => Math.abs(x(point) / WIDTH - (clientX - left) / width);
    select(points.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
  }

  function onkeydown({ key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step)
      select(selected ? (inOrder[inOrder.indexOf(selected) + step] ?? selected) : inOrder.at(-1));
  }

  const attributes = {
    class: "timeline",
    tabindex: 0,
    onpointerdown: selectNearest,
    onpointermove: selectNearest,
    onpointerleave: ({ pointerType }) => pointerType === "mouse" && select(null), // a finger always leaves
    onblur: () => select(null),
    onkeydown,
  };
  return h("div", attributes, plot, caption);
}

// Each feature's recipe, between the distribution that it was fitted on and the one that it gives.

import { h } from "../dom.js";
import { featureName } from "../parts/cells.js";
import { explorer } from "../parts/explorer.js";
import { distributions, results } from "../parts/plot.js";
import { resultRange, stepsOf } from "../recipes.js";
import { featuresOf, groupsOf } from "../statistics.js";

const KEY =
  "Fitted: after any pre-transform. Result: after the whole recipe, without filled values; its tick is 0.";
const NO_SKETCH = " Fit with “Keep histograms” to see shapes too.";

export function recipes({ version }, place, choose) {
  const { picker, search, element } = explorer({
    groups: groupsOf(version),
    group: place.group,
    onGroup: (group) => choose({ group }),
    contentFor(group) {
      const fitted = distributions([{ version, tone: "first", feature: (row) => row }], group);
      const columns = [
        { label: "Feature", sortBy: (row) => row.name, cell: featureName },
        { ...fitted.column, label: "Fitted", kind: "plot labelled" },
        { label: "Recipe", kind: "prose", sortBy: inWords, cell: inWords },
        results(version, group, resultRange),
      ];
      return {
        label: "Recipes",
        columns,
        rows: featuresOf(version, group),
        intro: fitted.complaints,
      };
    },
  });
  const hint = h("p", { class: "hint" }, KEY, !version.options.quantiles && NO_SKETCH);
  return [h("div", { class: "toolbar" }, picker, hint, search), element];
}

function inWords(feature) {
  return stepsOf(feature).join(" → ");
}

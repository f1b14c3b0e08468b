// Each feature's recipe, between the distribution that it was fitted on and the one that it gives.

import { featureName } from "../parts/cells.js";
import { groupTable } from "../parts/group-table.js";
import { distributions, results } from "../parts/plot.js";
import { recipeInWords } from "../recipes.js";
import { featuresOf } from "../statistics.js";

const HINT =
  "Fitted: after any pre-transform. Result: what /transform gives for the fitted rows; its tick is 0. " +
  "Only a feature with a sketch has histograms.";

export function recipes({ version }, { group }, choose) {
  function contentFor(chosen) {
    const fitted = distributions([{ version, tone: "first", feature: (row) => row }], chosen);
    const columns = [
      { label: "Feature", sortBy: (row) => row.name, cell: featureName },
      { ...fitted.column, label: "Fitted", kind: "plot labelled" },
      { label: "Recipe", kind: "prose", sortBy: recipeInWords, cell: recipeInWords, vectorCell },
      results(version, chosen),
    ];
    return {
      label: "Recipes",
      columns,
      rows: featuresOf(version, chosen),
      intro: fitted.errorSlot,
    };
  }

  const onGroup = (chosen) => choose({ group: chosen });
  return groupTable({ version, group, onGroup, hint: HINT, contentFor });
}

function vectorCell(elements) {
  const distinct = new Set(elements.map(recipeInWords));
  return distinct.size === 1 ? [...distinct] : `${distinct.size} different recipes`;
}

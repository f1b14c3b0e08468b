// Reading a version's description. Names and labels are users' text, so they are never looked up
// on a plain object, where "constructor" would always be found.

const CAN_BE_OFF = ["pre_transform", "fill", "clip"];
const RECIPE = ["method", "with_mean", "with_std", "quantile_range", ...CAN_BE_OFF];

/** One object for each feature, from the statistics of `group`, or of all rows without one. */
export function featuresOf(version, group) {
  const statistics = own(version.groups, group) ?? version.statistics;
  const { options } = version;
  const affine = ["gamma", "beta"].map((name) => [
    name,
    own(options[`group_${name}`], group) ?? options[name],
  ]);
  const columns = [...Object.entries(statistics), ...affine];
  return version.features.map((name, place) => {
    const feature = { name, recipe: recipeOf(version, name, place) };
    for (const [column, values] of columns) {
      feature[column] = Array.isArray(values) ? values[place] : values;
    }
    const total = feature.count + feature.missing;
    feature.missingRate = total ? feature.missing / total : null;
    return feature;
  });
}

/** The groups that have their own statistics, or else their own gamma or beta. */
export function groupsOf({ groups, options }) {
  return Object.keys(groups ?? { ...options.group_gamma, ...options.group_beta });
}

/** Whether every centre and scale is just the mean and the standard deviation. */
export function isPlain({ options }, features) {
  const isStandard = ({ recipe }) =>
    recipe.method === "standard" && recipe.with_mean && recipe.with_std;
  return !options.eps && !options.min_group_count && features.every(isStandard);
}

/** The options in force for one feature. One that is off, or that its method ignores, is null. */
function recipeOf({ options, statistics }, name, place) {
  const given = { ...options, ...own(options.per_feature, name) };
  const recipe = Object.fromEntries(RECIPE.map((option) => [option, given[option] ?? null]));
  for (const option of CAN_BE_OFF) if (recipe[option] === false) recipe[option] = null;
  if (!["robust", "percentile"].includes(recipe.method)) recipe.quantile_range = null;
  return { ...recipe, power: statistics.power[place] };
}

function own(object, name) {
  return object && name != null && Object.hasOwn(object, name) ? object[name] : null;
}

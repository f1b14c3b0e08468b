// Reading a version's description. Names and labels are users' text, so they are never looked up
// on a plain object, where "constructor" would always be found.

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
    const feature = { name };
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

/** Whether the centre and scale are just the mean and the standard deviation. */
export function isPlain({ options }) {
  return options.method === "standard" && options.with_mean && options.with_std && !options.eps;
}

function own(object, name) {
  return object && name && Object.hasOwn(object, name) ? object[name] : null;
}

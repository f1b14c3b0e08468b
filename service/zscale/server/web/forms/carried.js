// What a fresh version takes over from the one before, unless the user changes it.

const DEFAULTS = {
  gamma: 1,
  beta: 0,
  method: "standard",
  with_mean: true,
  with_std: true,
  quantile_range: [25, 75],
  ddof: 0,
  eps: 0,
  strip: [],
  unseen_group: "error",
};
const DROPPED = ["window", "half_life", "max_value"]; // of partitions and of known statistics

/** The options of `/fit` that would make such a version again, where they are not the default. */
export function carriedOptions(version) {
  const { options, features, ignored, description } = version;
  const roles = [options.group_by, options.weight_column].flat();
  const exclude = ignored.filter((name) => !roles.includes(name));

  // The new file may have its columns in another order.
  const byName = (value, neutral) => {
    if (!Array.isArray(value)) return value;
    const entries = features.map((name, place) => [name, value[place]]);
    return Object.fromEntries(entries.filter(([, each]) => each !== neutral));
  };
  const byGroup = (groups) =>
    groups &&
    Object.fromEntries(Object.entries(groups).map(([label, each]) => [label, byName(each)]));
  const all = {
    description,
    exclude: exclude.length ? exclude : null,
    ...options,
    gamma: byName(options.gamma, DEFAULTS.gamma),
    beta: byName(options.beta, DEFAULTS.beta),
    group_gamma: byGroup(options.group_gamma),
    group_beta: byGroup(options.group_beta),
  };
  const isDefault = (name, value) =>
    name in DEFAULTS
      ? JSON.stringify(value) === JSON.stringify(DEFAULTS[name])
      : value == null || value === false;
  return Object.fromEntries(
    Object.entries(all).filter(
      ([name, value]) => !isDefault(name, value) && !DROPPED.includes(name),
    ),
  );
}

"""The options of a fit that must work together, with their results from the definitions."""

import numpy as np
import pandas as pd

from tests.recipes import by_definition

CAPABILITIES = {
    "log": {"per_feature": {"a": {"pre_transform": "log"}}},
    "power": {"per_feature": {"b": {"pre_transform": "yeo_johnson"}}},
    "quantiles": {"per_feature": {"a": {"method": "quantile_normal"}}},
    "fill": {"fill": "mean", "clip": [-1.5, 1.5]},
    "gamma": {"gamma": -2, "beta": 3},
    "groups": {"group_by": "shop"},
    "two columns": {"group_by": ["shop", "size"]},
    "small groups": {"group_by": "shop", "min_group_count": 8},
    "weights": {"weight_column": "weight"},
    "missing values": {"missing_values": [-1]},
    "formatted": {"formatted_numbers": True},
    "partitions": {"partition": True},
    "window": {"partition": True, "window": 2},
    "decay": {"partition": True, "half_life": 1},
    "one hot": {"features": ["colour"], "per_feature": {"colour": {"categorical": "one_hot"}}},
    "frequency": {"features": ["brand"], "per_feature": {"brand": {"categorical": "frequency"}}},
    "indicator": {"per_feature": {"a": {"missing_indicator": True}}},
    "vector": {"features": ["pose"]},
}
FEATURES = ["a", "b"]
POSE = ["pose[0]", "pose[1]"]


def combined(*names):
    options = {"features": FEATURES}
    for name in names:
        for option, value in CAPABILITIES[name].items():
            if option == "per_feature":
                old = options.get(option, {})
                value = {f: old.get(f, {}) | value.get(f, {}) for f in old | value}
            elif option == "features":
                value = list(dict.fromkeys(options[option] + value))
            options[option] = value
    return options


def table():
    """Three days of three shops, of which the last is small."""
    rng = np.random.default_rng(0)
    shops = ["north", "south"] * 12 + ["kiosk"] * 2
    frame = pd.DataFrame({"day": np.repeat([1, 2, 3], 26), "shop": shops * 3})
    frame["size"] = np.where(frame["shop"] == "kiosk", "s", rng.choice(["s", "l"], 78))
    frame["weight"] = np.where(frame["shop"] == "kiosk", 1, rng.integers(1, 4, 78))
    frame[FEATURES] = rng.lognormal(frame[["day"]] / 4, 0.6, (78, 2)).round(2) + 0.01
    frame.loc[[3, 40, 60], "a"] = np.nan
    frame["colour"] = rng.choice(["red", "green", "blue"], 78)
    frame["brand"] = rng.choice(["ours", "theirs"], 78, p=[0.3, 0.7])
    frame[POSE] = rng.normal(size=(78, 2))
    return frame


def as_sent(frame, options):
    """The table as it must look for the options to matter."""
    poses = frame[POSE].to_numpy().tolist()
    frame = frame.drop(columns=POSE)
    if "pose" in options["features"]:
        frame["pose"] = poses
    if "missing_values" in options:
        frame = frame.fillna({"a": -1})
    return frame.assign(b=frame["b"].map("${}".format)) if "formatted_numbers" in options else frame


def numeric_features(options):
    return FEATURES + POSE * ("pose" in options["features"])


def expected(frame, options, powers):
    """The outputs by name, after a fit of all the days. A weight is a number of repeats."""
    fitted = frame[frame["day"] > 3 - options.get("window", 3)]
    counts = fitted["weight"] if "weight_column" in options else pd.Series(1, fitted.index)
    repeats = counts * (2 ** fitted["day"] if "half_life" in options else 1)
    labels = frame[np.atleast_1d(options.get("group_by", [])).tolist()].sum(axis=1)
    results = pd.DataFrame(np.nan, frame.index, numeric_features(options))
    for name in results:
        recipe = options | options.get("per_feature", {}).get(name, {}) | {"power": powers[name]}
        for _, rows in frame.groupby(labels):
            own = fitted.index.intersection(rows.index)
            if counts[own][fitted[name].notna()].sum() < options.get("min_group_count", 0):
                own = fitted.index
            values = fitted[name][own].repeat(repeats[own]).to_numpy()
            results.loc[rows.index, name] = by_definition(values, rows[name].to_numpy(), recipe)
    results = results * options.get("gamma", 1) + options.get("beta", 0)
    if options.get("per_feature", {}).get("a", {}).get("missing_indicator"):
        results["a_missing"] = frame["a"].isna()
    if "colour" in options["features"]:
        results = results.join(pd.get_dummies(frame["colour"], prefix="colour", prefix_sep="="))
    if "brand" in options["features"]:
        shares = repeats.groupby(fitted["brand"]).sum() / repeats.sum()
        results["brand"] = frame["brand"].map(shares)
    return results.astype(float)

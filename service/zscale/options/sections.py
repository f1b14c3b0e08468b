"""Options grouped by purpose, as `--help`, `help()` and the OpenAPI document list them."""

from collections.abc import Collection

COMMON = "Common"

# An option that is in no section is particular to its operation, and is listed as common.
SECTIONS = {
    COMMON: "dataset_id version features exclude method group_by missing_values mode dry_run",
    "Choosing columns": "columns new_features absent index warnings",
    "Recipe": "per_feature pre_transform power fill missing_indicator clip with_mean with_std "
    "quantile_range quantiles ddof eps gamma beta",
    "Categories": "categorical min_category_count unseen_category",
    "Groups and weights": "groups unseen_group min_group_count group_gamma group_beta "
    "weight_column weights",
    "Versions and partitions": "partition window half_life expected_version description brief "
    "idempotency_key",
    "Reading cells": "formatted_numbers strip decimal thousands escape_formulas",
    "Reading files": "delimiter encoding header skip_rows skip_footer sheet orient",
    "Tensors": "feature_axis mask",
    "Known statistics": "mean std var count min max max_value",
}
_LISTED = {name for names in SECTIONS.values() for name in names.split()}
_MOST_WITHOUT_SECTIONS = 20


def in_sections(names: Collection[str]) -> dict[str | None, list[str]]:
    """Option names under their headings, the common ones first. A short list has no heading."""
    if len(names) <= _MOST_WITHOUT_SECTIONS:
        return {None: list(names)}
    sections = {
        heading: [name for name in listed.split() if name in names]
        for heading, listed in SECTIONS.items()
    }
    sections[COMMON] += [name for name in names if name not in _LISTED]
    return {heading: members for heading, members in sections.items() if members}

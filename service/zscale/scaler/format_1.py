"""What scaler document 1 and its digest hold. Released programs read them, so nothing here changes.

The lists are spelled out, and not taken from the options model, so that a new option cannot
alter a stored document or its digest.
"""

STORED_OPTIONS = (
    *("gamma", "beta", "group_gamma", "group_beta", "method", "ddof", "eps", "with_mean"),
    *("with_std", "quantiles", "quantile_range", "missing_values", "feature_axis", "group_by"),
    *("weight_column", "unseen_group", "max_value"),
)

# Gamma, beta and `missing_values` are hashed too, but as values and not as they were spelled.
HASHED_OPTIONS = (
    *("method", "ddof", "eps", "with_mean", "with_std", "quantiles", "quantile_range"),
    *("feature_axis", "group_by", "unseen_group", "max_value"),
)

"""Fitting: summarizing data, and building a scaler from the summary."""

"""Mergeable statistics on plain arrays: moments, quantile sketches, and the norms."""

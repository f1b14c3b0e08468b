"""The operations on data: fit, transform and inverse, drift, traffic, histograms and norms."""

"""Fit and apply scalers on Spark's executors, which need zscale too. Needs the extra `spark`."""

from zscale.spark._fitting import fit
from zscale.spark._scaling import inverse, transform

__all__ = ["fit", "inverse", "transform"]

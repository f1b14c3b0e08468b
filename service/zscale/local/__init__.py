"""zscale in process, on the data that Python programs hold."""

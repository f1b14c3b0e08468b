"""zscale in process: the engine, on the data that Python programs hold."""

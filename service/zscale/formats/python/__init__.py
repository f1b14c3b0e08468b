"""Python's lists and dictionaries as batches."""

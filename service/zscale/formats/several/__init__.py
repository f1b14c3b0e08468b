"""Data that comes in parts, such as the files of a folder or the batches of an iterator."""

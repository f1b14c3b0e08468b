"""Partitions: named summaries, which are folded into one in the order of their names."""

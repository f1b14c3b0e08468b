"""Stored partitions: which versions have them, how a version gets others, and their lists."""

"""Bytes and frames to batches, and results back to bytes and frames."""

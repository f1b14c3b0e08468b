"""Batch, layer, instance, group and RMS norm, by the data's own statistics."""

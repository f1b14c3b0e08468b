"""The steps of a transform."""

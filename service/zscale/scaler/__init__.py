"""The fitted scaler: its recipe, its document, and ways to make one without data."""

"""A scaler in other systems' terms. Each module translates the steps."""

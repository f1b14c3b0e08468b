"""Transform and inverse."""

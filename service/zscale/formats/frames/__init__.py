"""Data frames: their columns go to the engine as Arrow, and only the rewritten ones come back."""

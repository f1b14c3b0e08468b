"""What a fit keeps of its data: moments and quantile sketches, as values that merge."""

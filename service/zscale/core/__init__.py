"""Mathematics on plain arrays. NaN means missing throughout."""

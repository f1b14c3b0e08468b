"""Comparing new data with fitted statistics, and deciding whether it has drifted."""

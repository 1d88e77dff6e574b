"""Metrics, intervals and comparisons: NumPy in, numbers out."""

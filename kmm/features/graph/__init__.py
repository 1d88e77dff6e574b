"""The similarity graph between samples, and the arrays that encoders take from it."""

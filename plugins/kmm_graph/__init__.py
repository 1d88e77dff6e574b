"""Graph encoders that run on every backend."""

"""Preparers and encoders for sequences of days, films or chunks."""

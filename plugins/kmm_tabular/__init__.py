"""Preparers and encoders for tables."""

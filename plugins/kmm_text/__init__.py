"""Preparers and encoders for text."""

"""Preparers and encoders for images."""

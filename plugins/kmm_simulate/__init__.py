"""Invented cohorts whose true risk is known."""

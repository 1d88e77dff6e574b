"""The cohort and its records, its splits, and the checks on them."""

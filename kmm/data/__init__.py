"""Cohorts and their inputs, from raw records to padded batches."""

"""What users call: a run, a study, and the questions asked of a saved model."""

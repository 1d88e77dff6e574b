"""From a cohort's records to what learners take: frozen encoders, fitted preparers and the graph."""

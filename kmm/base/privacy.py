"""The rule that keeps single patients out of models and reports."""

# A word, code or category that fewer patients have is never saved in a model or shown in a report.
FEW_PATIENTS = 5

"""Sources for a researcher's own files: flat tables and MEDS."""

"""The MIMIC-IV source, with its notes and chest films."""

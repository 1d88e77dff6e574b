"""Figures, tables and the HTML pages that hold them."""

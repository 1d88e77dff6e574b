"""What plugins return so that a regression's report can print its equation."""

from kmm.roles.printing import CodedCategory, Coefficients, Formula, ScaledNumber, spline_terms

__all__ = ["CodedCategory", "Coefficients", "Formula", "ScaledNumber", "spline_terms"]

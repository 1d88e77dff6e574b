"""What plugins return so that a regression's report can print its equation."""

from kmm.evaluation.splines import spline_terms
from kmm.roles.printing import CodedCategory, Coefficients, Formula, ScaledNumber

__all__ = ["CodedCategory", "Coefficients", "Formula", "ScaledNumber", "spline_terms"]

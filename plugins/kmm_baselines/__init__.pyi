from .clinical_score import ClinicalScore as ClinicalScore
from .linear import Cox as Cox
from .linear import Linear as Linear
from .linear import Logistic as Logistic
from .trees import LightGBM as LightGBM

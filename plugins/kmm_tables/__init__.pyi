from .meds import Meds as Meds
from .tables import Tables as Tables

from .mimic import Mimic as Mimic
from .smart import Smart as Smart

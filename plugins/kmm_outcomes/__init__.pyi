from .binary import Binary as Binary
from .survival import Survival as Survival

from .binary import Binary as Binary
from .multiclass import Multiclass as Multiclass
from .multilabel import Multilabel as Multilabel
from .ordinal import Ordinal as Ordinal
from .regression import Regression as Regression
from .survival import Survival as Survival

from .densenet import DenseNet as DenseNet
from .pixels import Pixels as Pixels

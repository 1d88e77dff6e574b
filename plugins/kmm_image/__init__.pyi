from .densenet import DenseNet as DenseNet
from .pixels import Pixels as Pixels
from .vision_model import VisionModel as VisionModel

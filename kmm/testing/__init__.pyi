from .layers import check_encoder as check_encoder
from .layers import check_fusion as check_fusion

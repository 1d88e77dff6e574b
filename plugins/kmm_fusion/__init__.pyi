from .co_attention import CoAttention as CoAttention
from .concat import Concat as Concat
from .transformer import Transformer as Transformer

from .column_embedding import ColumnEmbedding as ColumnEmbedding
from .mice import Mice as Mice
from .mlp import MLP as MLP
from .one_hot import OneHot as OneHot
from .scale import Scale as Scale

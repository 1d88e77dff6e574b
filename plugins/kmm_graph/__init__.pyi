from .graph_gru import GraphGRU as GraphGRU
from .graphsage import GraphSage as GraphSage

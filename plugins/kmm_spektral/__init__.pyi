from .graphsage import SpektralGraphSage as SpektralGraphSage

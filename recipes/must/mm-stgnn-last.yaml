# MM-STGNN: a graph GRU each for the EHR and the films, pooled by their last states.
# It takes one step an epoch, on the whole graph, with the settings of MM-STGNN's own MIMIC run.
extends: must
inputs:
  ehr: {encode: [graph_gru]}
  films: {encode: [densenet, graph_gru]}
  notes: null
fusion: {concat: {pool: last, units: [128], dropout: 0.2}}
train: {epochs: 100, learning_rate: 0.003, schedule: cosine, l2: 0.0005, positive_weight: 4}

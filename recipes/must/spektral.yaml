# MuST on Spektral's own GraphSageConv, with sampled neighbours. TensorFlow only.
extends: must
inputs:
  ehr: {encode: [spektral_graphsage, temporal_transformer]}
  films: {encode: [densenet, spektral_graphsage, temporal_transformer]}

# MuST without its temporal transformers.
extends: must
inputs:
  ehr: {encode: [graphsage]}
  films: {encode: [densenet, graphsage]}

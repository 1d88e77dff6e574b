# MuST without its temporal transformers. Nothing in it then knows the order of the days or the films.
extends: must
inputs:
  ehr: {encode: [graphsage]}
  films: {encode: [densenet, graphsage]}

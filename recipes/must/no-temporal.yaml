# MuST without its temporal transformers. Nothing in it then knows the order of the days or the films.
extends: must
inputs:
  ehr: {encode: [graphsage]}
  films: {encode: [densenet, graphsage]}
# GraphSAGE's tokens are no longer than 1. Without the temporal transformers to lengthen them, the notes would drown them.
fusion: {transformer: {normalise: true}}

# MuST with each temporal transformer passing on only its CLS token.
extends: must
inputs:
  ehr: {encode: [graphsage, {temporal_transformer: {output: cls}}]}
  films: {encode: [densenet, graphsage, {temporal_transformer: {output: cls}}]}

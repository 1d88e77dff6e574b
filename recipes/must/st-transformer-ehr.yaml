# ST-Transformer on the EHR alone.
extends: must/st-mlp
inputs: {films: null, notes: null}

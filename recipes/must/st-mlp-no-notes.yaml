# The two ST-Transformers joined by an MLP.
extends: must/st-mlp
inputs: {notes: null}

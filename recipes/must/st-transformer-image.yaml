# ST-Transformer on the films alone.
extends: must/st-mlp
inputs: {ehr: null, notes: null}

# CN-Transformer: a transformer over the discharge summary's chunks alone.
extends: must
graph: null
inputs: {ehr: null, films: null}

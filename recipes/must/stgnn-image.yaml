# STGNN: a graph GRU on the films alone, with a linear output.
extends: must/mm-stgnn-last
inputs: {ehr: null}
fusion: {concat: {units: []}}

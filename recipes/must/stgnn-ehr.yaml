# STGNN: a graph GRU on the EHR alone, with a linear output.
extends: must/mm-stgnn-last
inputs: {films: null}
fusion: {concat: {units: []}}

# T-BiLSTM: the SMART paper's BiLSTM on the report alone.
extends: smart
inputs: {clinical: null}

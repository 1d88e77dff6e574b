# V-NN: the SMART paper's network on the clinical variables alone.
extends: smart
inputs: {report: null}

# MuST without the discharge summary.
extends: must
inputs: {notes: null}

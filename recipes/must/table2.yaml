# Study: the five ablations of the MuST paper's Table 2.
extends: must
lead: must
variants:
  st-mlp-no-notes: {extends: must/st-mlp-no-notes}
  st-mlp: {extends: must/st-mlp}
  no-notes: {extends: must/no-notes}
  no-temporal: {extends: must/no-temporal}
  must: {}

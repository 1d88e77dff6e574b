# Study: the ten models of the MuST paper's Table 1.
extends: must
lead: must
variants:
  stgnn-image: {extends: must/stgnn-image}
  stgnn-ehr: {extends: must/stgnn-ehr}
  mm-stgnn-coatt: {extends: must/mm-stgnn-coatt}
  mm-stgnn-mean: {extends: must/mm-stgnn-mean}
  mm-stgnn-last: {extends: must/mm-stgnn-last}
  mm-stgnn-max: {extends: must/mm-stgnn-max}
  st-transformer-image: {extends: must/st-transformer-image}
  st-transformer-ehr: {extends: must/st-transformer-ehr}
  cn-transformer: {extends: must/cn-transformer}
  must: {}

# MM-STGNN with mean pooling over the steps.
extends: must/mm-stgnn-last
fusion: {concat: {pool: mean}}

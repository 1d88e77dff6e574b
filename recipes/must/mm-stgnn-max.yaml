# MM-STGNN with max pooling over the steps.
extends: must/mm-stgnn-last
fusion: {concat: {pool: max}}

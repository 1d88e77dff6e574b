# MM-STGNN in which the EHR's and the films' steps attend to each other before pooling.
extends: must/mm-stgnn-last
fusion: {co_attention: {units: [128], dropout: 0.2}}

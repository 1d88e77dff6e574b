# The ST-Transformers and the notes, joined by an MLP in place of the fusion transformer.
extends: must/cls
fusion: {concat: {units: [128], dropout: 0.1}}

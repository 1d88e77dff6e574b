# MuST on only what had been stored by the time of discharge, with earlier stays' diagnoses.
extends: must
data: {view: bedside}

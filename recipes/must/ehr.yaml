# MuST's EHR branch on every admission discharged alive. It needs no notes or films.
extends: must
data: {min_hours: 0, min_studies: 0, needs_summary: false, paper_exclusions: false}
inputs: {films: null, notes: null}

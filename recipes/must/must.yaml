# MuST: 30-day readmission on MIMIC-IV from the EHR, the chest films and the discharge summary.
# --data takes the folder of PhysioNet's files, or one that `kmm simulate mimic` wrote.
name: must
data:
  source: mimic_iv
  view: retrospective  # as in the paper: codes and summaries written after discharge count
  health_record: daily  # as in the paper: abnormal tests and drugs by day, without values
  min_hours: 48
  min_studies: 2
  needs_summary: true
  paper_exclusions: true
outcome: {column: readmitted}
graph: {features: [age, gender, ethnicity], top_share: 0.01}
inputs:
  ehr:
    kind: events
    last: 9
    prepare: [{daily_bins: {days: 9}}]
    encode: [graphsage, temporal_transformer]
  films:
    kind: image
    last: 9
    encode: [densenet, graphsage, temporal_transformer]
  notes:
    kind: text
    encode: [bert]
fusion:
  transformer:
    layers: 1
    positions: false  # the order of days reaches the fusion only through the temporal transformers
learners: [network]
train:
  epochs: 300
  patience: 10
  batch_size: 64
  learning_rate: 0.001
  schedule: constant
  weight_decay: 0
  l2: 0
  input_dropout: 0
  average: null
  validation: 0.2  # of the 80% that are not held out: 64/16/20
  bags: 1
evaluate: {holdout: 0.2, threshold: f1, subgroups: [age, gender, ethnicity]}

# MI-BiLSTM: cardiovascular events from 13 clinical variables and a Dutch chest X-ray report.
# The settings are those of the SMART paper's Table 2. `kmm simulate smart` writes a file with these columns.
name: smart
data:
  samples: patients.csv
  id: patient_id
  patient: patient_id
outcome: {column: mace}
inputs:
  clinical:
    kind: table
    columns: [age, sex, smoking, sbp, diabetes, hdl, cholesterol, mdrd, stroke, pad, aaa, chd, years_since_diagnosis]
    prepare: [mice, scale]
    encode: []  # the variables join the report's encoding as they are
  report:
    kind: text
    column: report
    prepare: [{words: {language: dutch}}]
    encode:
      - embedding: {width: 500}
      - bilstm: {units: 100, dropout: 0.2, recurrent_dropout: 0.2}
fusion: {concat: {units: [64, 64], dropout: 0.2}}
learners: [network]
train:
  epochs: 20
  patience: null
  keep: best  # not in the paper: all 20 epochs run, and the one that validates best is scored
  batch_size: 64
  learning_rate: 0.001
  schedule: constant
  weight_decay: 0
  l2: 0
  input_dropout: 0
  average: 5  # not in the paper: each epoch's weights are a moving average, as the last step's overfit
  bags: 1
evaluate:
  folds: 5
  threshold: 0.5  # the paper's code predicts the event from an output of a half

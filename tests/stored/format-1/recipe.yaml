name: small
data: {source: tables, id: visit, patient: patient, folder: ., samples: null, time: null, exclude: null,
  join: null, join_on: null, readmission: null, same_day: false, sheet: null, decimal: null, date_format: null}
outcome: {kind: binary, column: event, positive: null}
inputs:
  clinical:
    kind: table
    prepare:
    - mice: {iterations: 3, imputations: 1}
    - scale
    - one_hot
    encode:
    - graphsage: {width: 4}
    columns: [marker, noise, ward]
    categories: [ward]
    numbers: [marker, noise]
    dates: []
    history: 0
  note:
    kind: text
    prepare:
    - words: {language: english, length: 1000, vocabulary: 30000}
    encode:
    - embedding: {width: 4}
    - bilstm: {units: 2, dropout: 0.0, recurrent_dropout: 0.0, output: last}
    file: null
    time: null
    available: null
    last: null
    column: [note]
graph:
  features: [ward]
  top_share: 0.01
  threshold: null
  nearest: null
  weighted: false
fusion:
  concat:
    units: [8]
    dropout: 0.1
    pool: mean
train: {epochs: 6, patience: 4, batch_size: 32, learning_rate: 0.03, schedule: constant, weight_decay: 0.0,
  l2: 0.0, positive_weight: 1.0, input_dropout: 0.1, average: null, validation: 0.2, bags: 1, calibrate: true,
  blend: true, seed: 0}
evaluate:
  folds: null
  holdout: null
  split: side
  site: null
  time: null
  test_from: null
  baselines: [logistic, lightgbm]
  subgroups: []
  subsets: []
  explain: false
  seed: 0

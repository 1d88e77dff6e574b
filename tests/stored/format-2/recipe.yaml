name: blend
data:
  source: tables
  id: visit
  patient: patient
  folder: .
  types: {visit: text}
  notation:
    samples:
      columns:
        event: {size: small, yes_no: true}
        marker: {size: small}
        noise: {size: small}
  samples: null
  time: null
  exclude: null
  join: null
  join_on: null
  readmission: null
  same_day: false
  sheet: null
  decimal: null
  date_format: null
  edition: 2
  include: null
  encoding: null
  missing: null
  strangers: false
outcome: {kind: binary, column: event, positive: null}
inputs:
  clinical:
    kind: table
    prepare: [scale]
    encode:
    - column_embedding: {width: 4, pieces: 8}
    columns: [marker, noise, ward]
    categories: [ward]
    numbers: [marker, noise]
    dates: []
    levels:
      ward: [east, north, west]
    history: 0
  note:
    kind: text
    prepare:
    - ngrams: {vocabulary: 50000}
    encode:
    - bag: {width: 16, dropout: 0.5}
    file: null
    time: null
    available: null
    last: null
    joined_by: null
    order: null
    coverage: null
    notation: null
    column: [note]
fusion:
  concat:
    units: [64]
    dropout: 0.2
    pool: mean
learners:
- network
- logistic: {splines: true}
- lightgbm
train: {epochs: 60, patience: 4, keep: null, batch_size: 32, learning_rate: 0.003, schedule: constant,
  weight_decay: 0.0, l2: 0.003, positive_weight: 1.0, input_dropout: 0.1, average: 1.0, validation: 0.2,
  bags: 2, calibrate: true, blend: null, seed: 0}
evaluate:
  folds: null
  holdout: null
  split: side
  site: null
  time: null
  test_from: null
  baselines:
  - logistic: {splines: true}
  - lightgbm
  subgroups: []
  subsets: []
  explain: false
  seed: 0

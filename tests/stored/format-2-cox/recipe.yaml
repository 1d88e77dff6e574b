name: survival
data:
  source: tables
  id: visit
  patient: patient
  folder: .
  types: {visit: text}
  notation:
    samples:
      columns:
        days: {size: other}
        died: {size: small, yes_no: true}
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
outcome: {kind: survival, column: died, time: days, horizon: 365.0, positive: null}
inputs:
  clinical:
    kind: table
    prepare: [scale]
    encode: []
    columns: [marker, noise, ward]
    categories: [ward]
    numbers: [marker, noise]
    dates: []
    levels:
      ward: [east, north, west]
    history: 0
learners:
- cox: {splines: true}
train: {epochs: 60, patience: 4, keep: null, batch_size: 32, learning_rate: 0.003, schedule: constant,
  weight_decay: 0.0, l2: 0.003, positive_weight: 1.0, input_dropout: 0.1, average: 1.0, validation: 0.2,
  bags: 5, calibrate: true, blend: null, seed: 0}
evaluate:
  folds: null
  holdout: null
  split: side
  site: null
  time: null
  test_from: null
  baselines:
  - cox: {splines: true}
  - lightgbm
  subgroups: []
  subsets: []
  explain: false
  seed: 0

name: transformers
data:
  source: tables
  id: visit
  patient: patient
  time: day
  folder: .
  types: {visit: text, day: numbers}
  notation:
    samples:
      columns:
        day: {size: small}
        event: {size: small, yes_no: true}
        noise: {size: small}
  samples: null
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
    prepare: [scale, one_hot]
    encode:
    - mlp:
        units: [8]
        dropout: 0.0
    columns: [noise, ward]
    categories: [ward]
    numbers: [noise]
    dates: []
    levels:
      ward: [east, north, west]
    history: 0
  labs:
    kind: events
    prepare:
    - daily_bins: {days: 9, most_codes: 1000}
    encode:
    - temporal_transformer: {width: 8, heads: 2, feed_forward: null, layers: 2, dropout: 0.1, output: steps}
    file: labs.csv
    time: day
    available: null
    last: null
    joined_by: id
    order: content
    coverage: 1.0
    notation:
      separator: ','
      decimals: [.]
      columns:
        day: {size: small}
        value: {decimal: ., size: small}
    code: code
    value: value
  note:
    kind: text
    prepare:
    - words: {language: english, length: 1000, vocabulary: 30000}
    encode:
    - embedding: {width: 8}
    - temporal_transformer: {width: 8, heads: 2, feed_forward: null, layers: 1, dropout: 0.1, output: cls}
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
  transformer:
    width: 8
    heads: 2
    feed_forward: null
    units: [8]
    dropout: 0.1
learners:
- network
- logistic: {splines: true}
- lightgbm
train: {epochs: 8, patience: 4, keep: null, batch_size: 32, learning_rate: 0.01, schedule: constant, weight_decay: 0.0,
  l2: 0.003, positive_weight: 1.0, input_dropout: 0.1, average: 1.0, validation: 0.2, bags: 5, calibrate: true,
  blend: null, seed: 0}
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

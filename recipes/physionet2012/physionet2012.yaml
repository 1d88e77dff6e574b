# Death in hospital from the first 48 hours in intensive care (PhysioNet Challenge 2012), with kmm's defaults.
# --data takes a folder with two files:
#   stays.csv.gz    RecordID, the five descriptors, SAPS-I, SOFA, In-hospital_death, and minute, which is 2880
#   events.parquet  RecordID, minute since admission, variable, value
name: physionet2012
data:
  samples: stays.csv.gz
  id: RecordID
  time: minute
  time_unit: minutes
  missing: {SAPS-I: [-1], SOFA: [-1], Gender: [-1], Height: [-1], Weight: [-1], value: [-1]}
outcome: {column: In-hospital_death}
inputs:
  admission: {kind: table, columns: [Age, Gender, Height, ICUType, Weight], categories: [Gender, ICUType]}
  measurements: {kind: events, file: events.parquet, time: minute, code: variable, value: value}
evaluate:
  holdout: 0.2
  subgroups: [ICUType]
  baselines: [{clinical_score: {column: SAPS-I}}, {clinical_score: {column: SOFA}}]

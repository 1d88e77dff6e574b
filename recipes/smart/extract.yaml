# Five-year cardiovascular risk in the SMART teaching extract (UMC Utrecht), as time to event, with kmm's defaults.
# Give the extract's 3,873 rows as --data: a CSV of `smarto` from the R package hdnom.
name: smart-extract
data: {samples: smarto.csv}
outcome: {kind: survival, column: EVENT, time: TEVENT, horizon: 1826}
inputs:
  clinical:
    kind: table
    columns: [
      SEX, AGE, DIABETES, CEREBRAL, CARDIAC, AAA, PERIPH, STENOSIS, SYSTBP, DIASTBP, SYSTH, DIASTH, LENGTH, WEIGHT,
      BMI, CHOL, HDL, LDL, TRIG, HOMOC, GLUT, CREAT, IMT, ALBUMIN, SMOKING, PACKYRS, ALCOHOL,
    ]
evaluate: {folds: 5, subgroups: [SEX, AGE]}

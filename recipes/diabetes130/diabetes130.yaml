# Readmission within 30 days in the UCI Diabetes 130-US Hospitals data (Strack et al. 2014), with kmm's defaults.
# Give the downloaded diabetic_data.csv as --data.
name: diabetes130
data:
  samples: diabetic_data.csv
  id: encounter_id
  patient: patient_nbr
  exclude: {discharge_disposition_id: [11, 13, 14, 19, 20, 21]}  # died, or went to a hospice
outcome: {column: readmitted, positive: "<30"}
inputs:
  stay:
    kind: table
    columns: [
      race, gender, age, weight, admission_type_id, discharge_disposition_id, admission_source_id, time_in_hospital,
      payer_code, medical_specialty, num_lab_procedures, num_procedures, num_medications, number_outpatient,
      number_emergency, number_inpatient, diag_1, diag_2, diag_3, number_diagnoses, max_glu_serum, A1Cresult,
      metformin, repaglinide, nateglinide, chlorpropamide, glimepiride, acetohexamide, glipizide, glyburide,
      tolbutamide, pioglitazone, rosiglitazone, acarbose, miglitol, troglitazone, tolazamide, examide, citoglipton,
      insulin, glyburide-metformin, glipizide-metformin, glimepiride-pioglitazone, metformin-rosiglitazone,
      metformin-pioglitazone, change, diabetesMed,
    ]
    categories: [admission_type_id, discharge_disposition_id, admission_source_id, diag_1, diag_2, diag_3]
evaluate: {holdout: 0.2, subgroups: [race, gender, age]}

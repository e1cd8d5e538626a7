# The paper's 19 CHB-MIT cases: all but chb04, chb07, chb12, chb15 and chb24.
# Download the database (https://doi.org/10.13026/C2K01R), point `data.path` at the directory that holds
# chb01, chb02 and so on, and run:
#
#     stsenet ablate docs/examples/chbmit.yaml --out chbmit-results
#
# This study has not been run on the full database, so the paper's accuracy is not yet reproduced.
task: seizure-prediction
data:
  path: chbmit
  window_s: 5
  ica: true
  patients: [chb01, chb02, chb03, chb05, chb06, chb08, chb09, chb10, chb11, chb13,
             chb14, chb16, chb17, chb18, chb19, chb20, chb21, chb22, chb23]
variants:
  - paper
seeds: [0]
prediction:
  folds: leave-one-seizure-out
  horizon_min: 5
  preictal_min: learn
  interictal_distance_min: 180  # the usual 240 leaves chb08 one hour, too little for folds

task: seizure-prediction
data:
  path: patients
  step_s: 60
variants:
- name: tiny
  embedding: none
  temporal: none
  gcse: none
  pooling: log-variance
  head: linear
train:
  epochs: 20
  lr: 0.05
prediction:
  interictal_distance_min: 60
  max_class_windows: 100

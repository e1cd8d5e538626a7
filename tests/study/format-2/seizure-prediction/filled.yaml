task: seizure-prediction
data:
  path: patients
  window_s: 5.0
  step_s: 60.0
  sfreq: null
  channels: null
  unit: null
  ica: true
  patients: null
  seizure_labels: []
  ignored_labels: []
seeds: [0]
train: {epochs: 20, batch_size: 32, lr: 0.05, weight_decay: 0.01, patience: null}
prediction: {horizon_min: 5.0, preictal_min: 30.0, interictal_distance_min: 60.0,
  postictal_min: 30.0, cluster_min: 30.0, folds: leave-one-seizure-out, margin_min: 5.0,
  smoothing_min: 5.0, false_alarms_per_hour: 0.1, certainty: 0.2, start_preictal_min: 15.0,
  max_preictal_min: 90.0, block_min: 5.0, rounds: 2, max_class_windows: 100, max_validation_windows: 4000}
preprocess: []
variants:
- name: tiny
  embedding: {use: 'stsenet:none'}
  spectral: {use: 'stsenet:db4-conv'}
  temporal: {use: 'stsenet:none'}
  gcse: {use: 'stsenet:none'}
  pooling: {use: 'stsenet:log-variance', width: 64}
  head: {use: 'stsenet:linear', dropout: 0.0}
grid: {}

task: regression
data:
  path: eeg/spans.csv
  window_s: 2.0
  step_s: 2.0
  sfreq: 32.0
  channels: [C3, C4]
  unit: null
  ica: false
  events: null
  tmin_s: 0.0
  label_column: null
seeds: [0]
train: {epochs: 5, batch_size: 32, lr: 0.003, weight_decay: 0.01, patience: null}
split: within-subject
folds: 2
importance: []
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

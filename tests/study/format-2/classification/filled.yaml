task: classification
data:
  path: eeg/recordings.csv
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
split: cross-subject
folds: 3
importance: [bands, channels]
preprocess: []
variants:
- name: tiny
  embedding: {use: 'stsenet:none'}
  spectral: {use: 'stsenet:db4-conv'}
  temporal: {use: 'stsenet:none'}
  gcse: {use: 'stsenet:none'}
  pooling: {use: 'stsenet:log-variance', width: 64}
  head: {use: 'stsenet:linear', dropout: 0.0}
- name: recommended
  embedding: {use: 'stsenet:none'}
  spectral: {use: 'stsenet:broadband'}
  temporal: {use: 'stsenet:none'}
  gcse: {use: 'stsenet:none'}
  pooling:
  - use: stsenet:log-covariance
    edges_hz: [1.0, 4.0, 8.0, 13.0, 30.0, 45.0]
    loading: 0.02
    whiten: true
    width: 2
  - {use: 'stsenet:spectrum', resolution_hz: 1.0, high_hz: 45.0, loading: 0.3, whiten: true,
    width: 2}
  - {use: 'stsenet:segments', count: 32, loading: 0.3, whiten: true, width: 2}
  head: {use: 'stsenet:ridge', penalty: 2.0}
grid: {}

task: classification
data:
  path: simulated/recordings.csv
  window_s: 2.0
  step_s: 2.0
  sfreq: 64.0
  channels: [C3, C4, O1]
  ica: false
  patients: null
folds: 2
seeds: [0]
train: {epochs: 2, batch_size: 32, lr: 0.003, weight_decay: 0.01, patience: null}
variants:
- name: tiny
  embedding: {use: 'stsenet:none'}
  spectral: {use: 'stsenet:db4-conv'}
  temporal: {use: 'stsenet:none'}
  gcse: {use: 'stsenet:none'}
  pooling: {use: 'stsenet:log-variance', width: 64}
  head: {use: 'stsenet:linear', dropout: 0.0}
- name: tiny [pooling.width=4]
  embedding: {use: 'stsenet:none'}
  spectral: {use: 'stsenet:db4-conv'}
  temporal: {use: 'stsenet:none'}
  gcse: {use: 'stsenet:none'}
  pooling: {use: 'stsenet:log-variance', width: 4}
  head: {use: 'stsenet:linear', dropout: 0.0}

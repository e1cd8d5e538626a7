data:
  path: eeg/recordings.csv
  window_s: 2
variants:
- name: tiny
  embedding: none
  temporal: none
  gcse: none
  pooling: log-variance
  head: linear
- recommended
folds: 3
importance:
- bands
- channels
train:
  epochs: 5

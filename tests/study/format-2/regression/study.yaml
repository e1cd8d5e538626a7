task: regression
data:
  path: eeg/spans.csv
  window_s: 2
split: within-subject
folds: 2
variants:
- name: tiny
  embedding: none
  temporal: none
  gcse: none
  pooling: log-variance
  head: linear
train:
  epochs: 5

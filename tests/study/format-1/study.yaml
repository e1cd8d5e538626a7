version: 1
data: {path: simulated/recordings.csv, window_s: 2}
variants:
  - {name: tiny, embedding: none, temporal: none, gcse: none, pooling: log-variance, head: linear}
grid: {pooling.width: [4]}
folds: 2
train: {epochs: 2}

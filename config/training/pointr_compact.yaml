# PoinTr, small enough to train on a CPU. `pcc-ensemble-train fit --help` explains each key.
network: pointr
sizes:
  norm: false
  windows: 16
  inputs: 80
  levels: [32, 12]
  edges: [32, 48, 48, 64]
  width: 96
  heads: 3
  depths: [1, 2]
  code: 192
  queries: 8
  patch: 4
  fold: [64, 32]
steps: 3000
batch: 16
learning_rate: 0.004
weight_decay: 0.02
schedule: {warm_up: 40}
loss: {coverage: 2.5, tolerance: 0.04}

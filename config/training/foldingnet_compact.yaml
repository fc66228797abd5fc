# FoldingNet, small enough to train on a CPU. `pcc-ensemble-train fit --help` explains each key.
network: foldingnet
sizes:
  windows: 16
  inputs: 80
  norm: false
  waves: 29
  graph_layers: [32, 64, 256]
  code: [256, 256]
  side: 12
  fold: [96, 64]
steps: 5000
batch: 16
learning_rate: 0.004
weight_decay: 0.02
schedule: {warm_up: 40}
loss: {coverage: 3.5, tolerance: 0.04}

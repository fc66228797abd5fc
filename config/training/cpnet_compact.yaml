# CP-Net, small enough to train on a CPU. `pcc-ensemble-train fit --help` explains each key.
network: cpnet
sizes:
  windows: 16
  inputs: 80
  norm: false
  edges: [16, 16, 32, 32]
  pooled: 128
  trunk: [256, 256, 256]
  root: 12
  features: [8, 16, 8]
steps: 4000
batch: 16
learning_rate: 0.004
weight_decay: 0.02
schedule: {warm_up: 40}
loss: {coverage: 2.5, tolerance: 0.04}

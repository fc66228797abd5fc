# PCN, small enough to train on a CPU. `pcc-ensemble-train fit --help` explains each key.
network: pcn
sizes:
  windows: 16
  inputs: 80
  norm: false
  waves: 29
  encoder: [64, 64, 128, 256]
  decoder: [256, 256]
  coarse: 32
  patch: 2
  reach: 1.0
  fold: [64, 32]
steps: 6000
batch: 16
learning_rate: 0.004
weight_decay: 0.02
schedule: {warm_up: 40}
loss: {coverage: 2.5, tolerance: 0.04}

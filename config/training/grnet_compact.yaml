# GRNet, small enough to train on a CPU. `pcc-ensemble-train fit --help` explains each key.
network: grnet
sizes:
  norm: false
  inputs: 1024
  side: 48
  reach: 1.0
  channels: [8, 16, 32, 48]
  strided: true
  bottleneck: 128
  coarse: 512
  children: 6
  head: [128, 64]
steps: 3000
batch: 16
learning_rate: 0.004
weight_decay: 0.02
schedule: {warm_up: 40}
loss: {coverage: 2.5, tolerance: 0.04, occupancy: 1}

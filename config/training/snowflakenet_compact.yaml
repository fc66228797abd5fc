# SnowflakeNet, small enough to train on a CPU. `pcc-ensemble-train fit --help` explains each key.
network: snowflakenet
sizes:
  norm: false
  windows: 16
  inputs: 80
  levels: [24, 8]
  width: 48
  code: 192
  attention: [32, 32]
  neighbours: 6
  seeds: 16
  seed_width: 32
  start: 24
  factors: [1, 2, 3]
  spacing: 0.3
steps: 1600
batch: 16
learning_rate: 0.004
weight_decay: 0.02
schedule: {warm_up: 40}
loss: {coverage: 2.5, tolerance: 0.04}

# A compact PCN whose output a second one refines. Any two point networks can be the stages.
network: cascade
sizes:
  first:
    network: pcn
    sizes: &pcn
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
  second:
    network: pcn
    sizes: {<<: *pcn, pool: 1024, inputs: 128}
steps: 6000
batch: 16
learning_rate: 0.004
weight_decay: 0.02
schedule: {warm_up: 40}
loss: {coverage: 2.5, tolerance: 0.04}

# A narrow PCN that reads a whole shape at once, for a few hundred shapes on a CPU.
network: pcn
sizes:
  inputs: 512
  encoder: [64, 64, 128, 256]
  decoder: [256, 256]
  coarse: 128
  patch: 4
  reach: 1.0
  fold: [64, 32]
steps: 1200
batch: 12
learning_rate: 0.004
save_every: 100
schedule: {warm_up: 20}
loss: {chamfer: squared, scale: 50}
data: {stretch: 0.15}

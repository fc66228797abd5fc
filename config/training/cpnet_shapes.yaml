# A narrow CP-Net with every part of its paper, for a few hundred whole shapes on a CPU.
network: cpnet
sizes:
  inputs: 1536
  edges: [16, 16, 32, 64]
  pooled: 128
  trunk: [128, 128, 128]
  root: 64
  features: [8, 8, 8]
steps: 500
batch: 12
learning_rate: 0.005
save_every: 100
schedule: {warm_up: 20}
loss: {chamfer: squared, scale: 50, adversarial: 0.05}
data: {stretch: 0.15}

# Finds the peduncle in a close-up.
network: stalknet
widths: [32, 64, 96, 128]
steps: 23000
batch: 16
learning_rate: 0.002
save_every: 1000

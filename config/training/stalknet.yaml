# Finds the peduncle in a close-up. It starts from a trussnet, whose layers it shares.
network: stalknet
widths: [32, 64, 96, 128]
start_from: trussnet_0
steps: 23000
batch: 16
learning_rate: 0.0012
save_every: 1000

# A member of the default ensemble: give it --start-from and a --seed of its own.
network: trussnet
widths: [32, 64, 96, 128]
steps: 11000
batch: 16
learning_rate: 0.0012

# A trussnet from random weights. `pcc-ensemble-train fit --help` explains each key.
network: trussnet
widths: [32, 64, 96, 128]
steps: 26000
batch: 16
learning_rate: 0.002

# The cropper. `pcc-ensemble-train fit --help` explains each key.
network: segmenter
widths: [32, 64, 64, 96, 96]
steps: 27000
batch: 16
learning_rate: 0.002

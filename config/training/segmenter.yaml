# The cropper. `pcc-ensemble-train fit --help` explains each key.
network: segmenter
widths: [32, 64, 96, 128, 128]
steps: 27000
batch: 16
learning_rate: 0.002

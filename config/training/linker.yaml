# Groups the organs that the segmenter finds. Its data come from the organ-data command.
network: linker
sizes: {width: 96, pair_width: 48, rounds: 5}
steps: 16000
batch: 8
learning_rate: 0.003

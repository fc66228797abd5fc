# FoldingNet at its published size, with the recipe of the thesis's Appendix A.
network: foldingnet
optimiser: adam
learning_rate: 0.0001
batch: 32
epochs: 300
weight_decay: 0
schedule: {kind: step, warm_up: 0, factor: 0.5, epochs: 100}
loss: {chamfer: squared}
clip: 10
save_every: 1000
half_weights: false

# PoinTr at its published size, with the recipe of the thesis's Appendix A.
network: pointr
optimiser: adamw
learning_rate: 0.0005
batch: 48
epochs: 600
weight_decay: 0.0005
schedule: {kind: exponential, warm_up: 0, factor: 0.9, epochs: 42, floor: 0.02, norm_epochs: 42}
loss: {chamfer: unsquared}
clip: 10
save_every: 1000
half_weights: false

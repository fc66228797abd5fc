# SnowflakeNet at its published size, with the recipe of the thesis's Appendix A.
network: snowflakenet
optimiser: adam
learning_rate: 0.001
batch: 64
epochs: 600
weight_decay: 0
schedule: {kind: step, warm_up: 400, factor: 0.5, epochs: 100}
loss: {chamfer: unsquared, scale: 1000}
clip: 10
save_every: 1000
half_weights: false

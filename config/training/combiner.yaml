# The learned part of the consensus criterion. `pcc-ensemble-train fit --help` explains each key.
network: combiner
combines: heterogeneous
sizes: {width: 96, rounds: 4}
steps: 6000
batch: 16
# Its validation score is too noisy to pick a save by, so the last is taken.
save_every: 6000
learning_rate: 0.004
weight_decay: 0.02
schedule: {warm_up: 40}
loss: {coverage: 1.5, tolerance: 0.06}

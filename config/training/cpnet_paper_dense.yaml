# CP-Net at its published size, with its paper's recipe, for 4,096 missing points.
network: cpnet
sizes: {inputs: 2048, root: 512}
batch: 8
data: {crop_shapes: true}
optimiser: adam
learning_rate: 0.0001
epsilon: 0.00001
epochs: 200
weight_decay: 0.001
schedule: {kind: step, warm_up: 0, factor: 0.2, epochs: 40}
# Its code scales the distance by 50, and the adversarial share is set against that.
loss: {chamfer: squared, scale: 50, adversarial: 0.05}
clip: 10
save_every: 1000
half_weights: false

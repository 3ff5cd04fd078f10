# Trains a perceptron on two ranks with the built-in runtime. The data is Debian's
# dataset-fashion-mnist package.
apiVersion: muster.dev/v1
kind: TrainingJob
metadata:
  name: fashion-mnist
spec:
  ranksPerNode: 2
  runtime:
    model: mlp
    data: /usr/share/datasets/fashion-mnist
    epochs: 2
    batchSize: 64
    optimizer: {name: adamw, lr: 0.001}
    seed: 0

# Trains a small convolutional network on two ranks with the built-in runtime, to a test accuracy
# above 0.90. The data is Debian's dataset-fashion-mnist package.
apiVersion: muster.dev/v1
kind: TrainingJob
metadata:
  name: fashion-mnist-cnn
spec:
  ranksPerNode: 2
  runtime:
    model: cnn
    data: /usr/share/datasets/fashion-mnist
    epochs: 3
    batchSize: 64
    optimizer: {name: adamw, lr: 0.006, weightDecay: 0.05, schedule: cosine, warmupSteps: 100}
    checkpoint: {everySteps: 500}
  failurePolicy:
    # A restart goes on from the newest checkpoint.
    maxRestarts: 1

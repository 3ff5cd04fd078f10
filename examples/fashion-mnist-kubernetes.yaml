# Trains a perceptron across two pods with the built-in runtime. Each node needs Debian's
# dataset-fashion-mnist package; any other volume that holds its files will do as well.
# The model is saved on a claim of the default StorageClass; with none, set kubernetes.storage.
apiVersion: muster.dev/v1
kind: TrainingJob
metadata:
  name: fashion-mnist
spec:
  backend: kubernetes
  nodes: 2
  ranksPerNode: 1
  cpusPerRank: 1  # Without it, each pod starts a thread for every core of its machine.
  runtime:
    model: mlp
    data: /usr/share/datasets/fashion-mnist
    epochs: 2
    batchSize: 64
    optimizer: {name: adamw, lr: 0.001}
    seed: 0
  kubernetes:
    podTemplate:
      spec:
        containers:
          - name: worker
            volumeMounts:
              - {name: data, mountPath: /usr/share/datasets/fashion-mnist, readOnly: true}
        volumes:
          - name: data
            hostPath: {path: /usr/share/datasets/fashion-mnist, type: Directory}

apiVersion: muster.dev/v1
kind: TrainingJob
metadata: {name: seed, labels: {team: a}}
spec:
  backend: kubernetes
  runtime: {model: cnn, data: /data, epochs: 2, optimizer: {name: sgd, lr: 0.1, momentum: 0.9}}
  nodes: 2
  cpusPerRank: 2
  gpusPerRank: 1
  memoryPerRank: 8Gi
  timeLimit: 4h
  ttlSecondsAfterFinished: 60
  kubernetes:
    image: example/train:1
    queue: team-a
    podTemplate:
      metadata: {labels: {a: b}}
      spec:
        hostNetwork: true
        volumes: [{name: data, emptyDir: {}}]
        containers:
          - {name: worker, env: [{name: A, value: b}], volumeMounts: [{name: data, mountPath: /data}]}

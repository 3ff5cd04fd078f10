apiVersion: muster.dev/v1
kind: TrainingJob
metadata: {name: plain}
spec:
  backend: slurm
  command: [python, train.py]

apiVersion: muster.dev/v1
kind: TrainingJob
metadata: {name: full}
spec:
  backend: slurm
  command: [python, train.py]
  nodes: 2
  ranksPerNode: 2
  gpusPerRank: 1
  cpusPerRank: 3
  memoryPerRank: 1.5Gi
  timeLimit: 1-12:00:30
  passEnv: [WANDB_API_KEY]
  slurm:
    partition: batch
    account: lab
    qos: normal
    constraint: fast
    gpuType: a100
    exclude: node[3]
    dependency: singleton
    mail: {user: ada@example.org}
    options: [--exclusive, --nice 5]
    requeueAtTimeLimit: {warning: 10m}

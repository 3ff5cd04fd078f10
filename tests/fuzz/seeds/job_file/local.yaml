apiVersion: muster.dev/v1
kind: TrainingJob
metadata: {name: seed, labels: {team: a}}
spec:
  command: [python, train.py, --lr, "${params.lr}", "${rank.global}"]
  params: &params {lr: 1.0e-2, name: 'a b'}
  nodes: 2
  ranksPerNode: 2
  gpusPerRank: 0.5
  gpuVisibility: rank
  env: {OUT: "${job.checkpointDir}/x"}
  checkpointDir: ckpt
  logLimit: 10Mi
  setup: |
    conda activate ml
  failurePolicy:
    maxRestarts: 2
    warmRestart: true
    backoff: 1s
    stallTimeout: 01:30:00
    rules: [{action: Fail, onExitCodes: [2], onReasons: [RankFailed]}]

# yaml-language-server: $schema=../../docs/sweep.schema.json
apiVersion: muster.dev/v1
kind: Sweep
metadata: {name: tune}
spec:
  objective: {metric: val_loss, goal: min}
  search: {method: random, trials: 12, seed: 1}
  space:
    lr: {logUniform: [1.0e-4, 0.3]}
  earlyStopping: {asha: {minReports: 10, maxReports: 270}}
  keepBest: 2
  job:
    command: [python, fit_line.py]
    params: {epochs: 270}

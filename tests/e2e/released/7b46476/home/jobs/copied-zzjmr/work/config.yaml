# Settings
optim:
  lr: 0.02
layers: [8, 8]

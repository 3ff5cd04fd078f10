apiVersion: v2
name: muster
description: Runs TrainingJobs as distributed PyTorch training.
type: application
version: 0.1.0
appVersion: dev
keywords: [pytorch, distributed-training, operator]

# Trains train.cpp's model on two ranks, once it is built as CMakeLists.txt says.
apiVersion: muster.dev/v1
kind: TrainingJob
metadata:
  name: own-model
spec:
  command: [build/train, "${params.epochs}"]
  params: {epochs: 5}
  ranksPerNode: 2
  # Run the job again, and it goes on from the newest checkpoint here.
  checkpointDir: checkpoints
  failurePolicy: {maxRestarts: 2}

apiVersion: muster.dev/v1
kind: TrainingJob
metadata: {name: pyxis}
spec:
  backend: slurm
  command: [python, train.py]
  checkpointDir: /scratch/checkpoints
  slurm:
    container:
      runtime: pyxis
      image: "registry.example.org#pytorch:24.05"
      mounts: [/data]
      options: [--no-container-mount-home]

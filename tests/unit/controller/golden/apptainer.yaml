apiVersion: muster.dev/v1
kind: TrainingJob
metadata: {name: apptainer}
spec:
  backend: slurm
  command: [python, train.py]
  gpusPerRank: 1
  slurm:
    container: {image: my torch.sif, mounts: ["data:/data:ro"], options: [--no-home]}

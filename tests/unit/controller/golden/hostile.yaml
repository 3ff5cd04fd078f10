apiVersion: muster.dev/v1
kind: TrainingJob
metadata: {name: hostile}
spec:
  backend: slurm
  command: [echo, "it's $(date)\nMUSTER_PLAN\n#SBATCH --hold", "${muster.srun}"]
  workingDir: '/home/ada/100% "sure" #1'
  failurePolicy: {maxDisruptions: 0}
  slurm:
    options: ['--comment=a "b" #c \ $(date) %j']

#!/bin/bash
#SBATCH --job-name=hostile-k3f9a
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --no-requeue
#SBATCH --open-mode=append
#SBATCH --comment="a \"b\" #c \\ $(date) %j"

unset SLURM_CLUSTERS  # The job has its cluster by now.
hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
export MASTER_ADDR=${hosts%%$'\n'*}

# The leader starts one agent on each node, and the agents start the ranks.
exec /opt/muster/muster-agent lead --plan /dev/stdin \
  --hosts "$hosts" --handle "$SLURM_JOB_ID" --restarts "${SLURM_RESTART_COUNT:-0}" \
  --ask "squeue --noheader --states=all --Format=State:|,Reason:|,RestartCnt:|,PreemptTime:|,TimeLimit:|,TimeLeft:| --jobs=$SLURM_JOB_ID" \
  --requeue "scontrol requeue $SLURM_JOB_ID" --cancel "scancel $SLURM_JOB_ID" \
  --list-down "sinfo --noheader --Node --states=down --format=%N --nodes=$SLURM_JOB_NODELIST" \
  -- srun --ntasks=1 --ntasks-per-node=1 --whole --cpu-bind=none \
  --export=ALL --mpi=none --kill-on-bad-exit=0 --wait=0 <<'MUSTER_PLAN'
{"format":1,"id":"hostile-k3f9a","dir":"/scratch/muster/jobs/hostile-k3f9a","job":{"apiVersion":"muster.dev/v1","kind":"TrainingJob","metadata":{"name":"hostile"},"spec":{"command":["echo","it's $(date)\nMUSTER_PLAN\n#SBATCH --hold","${muster.srun}"],"backend":"slurm","nodes":1,"ranksPerNode":1,"launch":"rank","gpuVisibility":"node","workingDir":"/home/ada/100% \"sure\" #1","failurePolicy":{"maxRestarts":0,"maxDisruptions":0,"startTimeout":"10m","nodeTimeout":"1m","gracePeriod":"30s","stallWarning":"10s"},"slurm":{"cpuBind":"none","options":["--comment=a \"b\" #c \\ $(date) %j"],"rankEnv":false}}}}
MUSTER_PLAN

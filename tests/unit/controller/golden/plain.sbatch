#!/bin/bash
#SBATCH --job-name=plain-k3f9a
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append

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
{"format":1,"id":"plain-k3f9a","dir":"/scratch/muster/jobs/plain-k3f9a","job":{"apiVersion":"muster.dev/v1","kind":"TrainingJob","metadata":{"name":"plain"},"spec":{"command":["python","train.py"],"backend":"slurm","nodes":1,"ranksPerNode":1,"launch":"rank","gpuVisibility":"node","workingDir":"/home/ada","failurePolicy":{"maxRestarts":0,"maxDisruptions":10,"startTimeout":"10m","nodeTimeout":"1m","gracePeriod":"30s","stallWarning":"10s"}}}}
MUSTER_PLAN

#!/bin/bash
#SBATCH --job-name=full-k3f9a
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=6
#SBATCH --gpus-per-node=a100:2
#SBATCH --mem=3072M
#SBATCH --time=1-12:01:00
#SBATCH --partition=batch
#SBATCH --account=lab
#SBATCH --qos=normal
#SBATCH --constraint=fast
#SBATCH --exclude="node[3]"
#SBATCH --dependency=singleton
#SBATCH --mail-user=ada@example.org
#SBATCH --mail-type=END,FAIL
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --exclusive
#SBATCH --nice=5

unset SLURM_CLUSTERS  # The job has its cluster by now.
hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
export MASTER_ADDR=${hosts%%$'\n'*}

# The leader starts one agent on each node, and the agents start the ranks.
exec /opt/muster/muster-agent lead --plan /dev/stdin \
  --hosts "$hosts" --handle "$SLURM_JOB_ID" --restarts "${SLURM_RESTART_COUNT:-0}" \
  --ask "squeue --noheader --states=all --Format=State:|,Reason:|,RestartCnt:|,PreemptTime:|,TimeLimit:|,TimeLeft:| --jobs=$SLURM_JOB_ID" \
  --requeue "scontrol requeue $SLURM_JOB_ID" --cancel "scancel $SLURM_JOB_ID" \
  --list-down "sinfo --noheader --Node --states=down --format=%N --nodes=$SLURM_JOB_NODELIST" \
  -- srun --ntasks=2 --ntasks-per-node=1 --whole --cpu-bind=none \
  --export=ALL --mpi=none --kill-on-bad-exit=0 --wait=0 <<'MUSTER_PLAN'
{"format":1,"id":"full-k3f9a","dir":"/scratch/muster/jobs/full-k3f9a","job":{"apiVersion":"muster.dev/v1","kind":"TrainingJob","metadata":{"name":"full"},"spec":{"command":["python","train.py"],"backend":"slurm","nodes":2,"ranksPerNode":2,"launch":"rank","gpusPerRank":1,"gpuVisibility":"node","cpusPerRank":3,"memoryPerRank":"1536Mi","passEnv":["WANDB_API_KEY"],"workingDir":"/home/ada","timeLimit":"1d12h30s","failurePolicy":{"maxRestarts":0,"maxDisruptions":10,"startTimeout":"10m","nodeTimeout":"1m","gracePeriod":"30s","stallWarning":"10s"},"slurm":{"partition":"batch","account":"lab","qos":"normal","constraint":"fast","gpuType":"a100","exclude":"node[3]","dependency":"singleton","mail":{"user":"ada@example.org"},"cpuBind":"none","options":["--exclusive","--nice 5"],"rankEnv":false,"requeueAtTimeLimit":{"warning":"10m","signal":"SIGTERM","maxLaunches":50}}}}}
MUSTER_PLAN

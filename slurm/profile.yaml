# A site's defaults for muster, so that job files need not name its partitions or paths.
# Point MUSTER_PROFILE at it, as the module file does, or copy it to /etc/muster/profile.yaml.
format: 1

# Job directories. Every node must see this folder. MUSTER_HOME overrides it.
home: /scratch/${USER}/muster

# Any field of a job's spec. What a job file sets wins.
defaults:
  backend: slurm
  slurm:
    partition: gpu

slurm:
  # The longest that muster goes without asking squeue about a waiting job.
  pollInterval: 60s
  # A copy of job.sbatch.in with the site's own lines, relative to this file.
  # template: job.sbatch.in

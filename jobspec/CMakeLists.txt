muster_folder(muster_jobspec
  SOURCES
    crd.cpp finding.cpp job.cpp job_directory.cpp kubernetes_spec.cpp launchers.cpp
    log_parts.cpp rank_environment.cpp
    rank_plan.cpp records.cpp slurm_endings.cpp slurm_spec.cpp slurm_validation.cpp spec.cpp
    status.cpp substitution.cpp summary.cpp time_account.cpp validation.cpp
    code_copy.cpp detached_start.cpp metric_text.cpp metrics.cpp remote_protocol.cpp
    search_space.cpp sweep.cpp sweep_validation.cpp
  USES muster_common)

# Apart, because the static agent reads no YAML.
add_library(muster_jobfile STATIC job_file.cpp)
target_link_libraries(muster_jobfile PUBLIC muster_jobspec muster_yaml)

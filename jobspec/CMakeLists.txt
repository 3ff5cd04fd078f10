muster_folder(muster_jobspec
  SOURCES
    crd.cpp kubernetes_spec.cpp summary.cpp
    job.cpp job_directory.cpp rank_environment.cpp rank_plan.cpp records.cpp spec.cpp status.cpp
    slurm_endings.cpp slurm_spec.cpp slurm_validation.cpp substitution.cpp validation.cpp
  USES muster_common)

# Apart, because the static agent reads no YAML.
add_library(muster_jobfile STATIC job_file.cpp)
target_link_libraries(muster_jobfile PUBLIC muster_jobspec muster_yaml)

muster_folder(muster_jobspec
  SOURCES
    checkpoint_files.cpp code_copy.cpp crd.cpp detached_start.cpp device_warnings.cpp finding.cpp
    job.cpp job_directory.cpp kubernetes_spec.cpp launchers.cpp links.cpp log_parts.cpp
    metric_pattern.cpp metric_text.cpp metrics.cpp paths.cpp printed_number.cpp rank_environment.cpp
    rank_plan.cpp records.cpp remote_protocol.cpp runtime_validation.cpp sealing.cpp
    search_space.cpp secrets.cpp shell_rewriting.cpp shell_script.cpp shell_substitution.cpp
    slurm_endings.cpp slurm_spec.cpp slurm_validation.cpp snapshot_view.cpp spec.cpp spec_checks.cpp
    status.cpp substitution.cpp summary.cpp sweep.cpp sweep_validation.cpp time_account.cpp
    validation.cpp
  USES muster_common)

# Apart, because the static agent reads no YAML.
add_library(muster_jobfile STATIC job_file.cpp printed_document.cpp python_scalars.cpp)
target_link_libraries(muster_jobfile PUBLIC muster_jobspec muster_yaml)

muster_folder(muster_backends
  SOURCES
    backend.cpp
    copies/config_edit.cpp copies/config_text.cpp copies/config_tree.cpp copies/copier.cpp
    copies/copies.cpp copies/environments.cpp copies/git_ignored.cpp copies/ignored_data.cpp
    copies/json_tree.cpp copies/packer.cpp
    kubernetes/api.cpp kubernetes/job_resource.cpp kubernetes/kubeconfig.cpp
    kubernetes/kubernetes_backend.cpp kubernetes/manifests.cpp kubernetes/pod_state.cpp
    kubernetes/storage.cpp kubernetes/sweep_resource.cpp
    local/local_backend.cpp
    slurm/allocation.cpp slurm/allocation_backend.cpp slurm/commands.cpp slurm/container.cpp
    slurm/observation.cpp slurm/pending_reasons.cpp slurm/queue.cpp slurm/script.cpp
    slurm/seating.cpp slurm/slurm_backend.cpp
    ssh/pull.cpp ssh/ssh_backend.cpp ssh/ssh_link.cpp ssh/transfers.cpp
  USES muster_jobspec muster_yaml muster_http_client)
target_link_libraries(muster_backends PRIVATE ${LIBYAML})

# The default template is built in, so that muster is whole without its source tree.
set(template ${PROJECT_SOURCE_DIR}/slurm/job.sbatch.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
file(READ ${template} text)
file(CONFIGURE OUTPUT generated/job.sbatch.inc CONTENT "R\"template(@text@)template\"\n" @ONLY)
target_include_directories(muster_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

set(commands
  cancel.cpp completion.cpp doctor.cpp drive.cpp import.cpp init.cpp logs.cpp man.cpp metrics.cpp
  operator.cpp plan.cpp pull.cpp render.cpp resume.cpp run.cpp schema.cpp serve.cpp status.cpp
  submit.cpp validate.cpp wait.cpp why.cpp)
muster_folder(muster_cli
  SOURCES ${commands}
    console.cpp csv.cpp direct_service.cpp embedded.cpp followed_job.cpp followed_sweep.cpp
    job_arguments.cpp job_service.cpp kubernetes_service.cpp remote_service.cpp subject.cpp
    sweep_views.cpp torchrun_flags.cpp views.cpp
    doctor/access.cpp doctor/checkup.cpp kubeflow/pod_command.cpp kubeflow/pytorchjob.cpp
  USES muster_controller muster_http_client)
muster_embed(muster_cli cli_files.inc FROM ${CMAKE_CURRENT_SOURCE_DIR}/files FILES *.in *.py completion.*)

add_executable(muster main.cpp)
target_link_libraries(muster PRIVATE muster_cli)
add_dependencies(muster muster-agent)

set(manual ${PROJECT_BINARY_DIR}/muster.1)
add_custom_command(OUTPUT ${manual} COMMAND muster man > ${manual} DEPENDS muster)
add_custom_target(muster-manual ALL DEPENDS ${manual})

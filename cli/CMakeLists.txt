muster_folder(muster_cli
  SOURCES
    cancel.cpp console.cpp direct_service.cpp job_arguments.cpp job_service.cpp
    kubernetes_service.cpp logs.cpp operator.cpp plan.cpp remote_service.cpp render.cpp run.cpp
    schema.cpp serve.cpp status.cpp submit.cpp validate.cpp views.cpp wait.cpp why.cpp
    csv.cpp drive.cpp followed_job.cpp followed_sweep.cpp metrics.cpp pull.cpp resume.cpp
    subject.cpp sweep_views.cpp
  USES muster_controller muster_http_client)

add_executable(muster main.cpp)
target_link_libraries(muster PRIVATE muster_cli)
add_dependencies(muster muster-agent)

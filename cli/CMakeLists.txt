muster_folder(muster_cli
  SOURCES
    console.cpp direct_service.cpp job_arguments.cpp job_service.cpp
    kubernetes_service.cpp operator.cpp remote_service.cpp views.cpp
    cancel.cpp logs.cpp plan.cpp render.cpp run.cpp schema.cpp serve.cpp status.cpp submit.cpp
    validate.cpp wait.cpp why.cpp
  USES muster_controller muster_http_client)

add_executable(muster main.cpp)
target_link_libraries(muster PRIVATE muster_cli)
add_dependencies(muster muster-agent)

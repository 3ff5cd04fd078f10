muster_folder(muster_controller
  SOURCES
    controller.cpp database.cpp event_reader.cpp job_index.cpp job_store.cpp log_reader.cpp
    openapi.cpp profile.cpp reconciler.cpp rest_api.cpp routes.cpp
  USES muster_backends muster_jobfile)
target_link_libraries(muster_controller PRIVATE SQLite::SQLite3)

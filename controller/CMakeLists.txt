muster_folder(muster_controller
  SOURCES
    cancel_request.cpp controller.cpp database.cpp event_reader.cpp job_documents.cpp job_index.cpp
    job_routes.cpp job_store.cpp keyed_submission.cpp log_reader.cpp masking.cpp openapi.cpp
    private_home.cpp profile.cpp reconciler.cpp rest_api.cpp routes.cpp
    operator/callers.cpp operator/cluster_cache.cpp operator/decision.cpp operator/election.cpp
    operator/informer.cpp operator/job_keeper.cpp operator/launch_review.cpp operator/operator.cpp
    operator/operator_api.cpp operator/pod_logs.cpp operator/status_events.cpp
    operator/work_queue.cpp
  USES muster_backends muster_jobfile)
target_link_libraries(muster_controller PRIVATE SQLite::SQLite3)

muster_folder(muster_controller
  SOURCES
    cancel_request.cpp controller.cpp database.cpp event_reader.cpp job_documents.cpp job_index.cpp
    job_routes.cpp job_store.cpp keyed_submission.cpp log_reader.cpp masking.cpp openapi.cpp
    private_home.cpp profile.cpp reconciler.cpp rest_api.cpp routes.cpp
    operator/callers.cpp operator/cluster_cache.cpp operator/decision.cpp operator/election.cpp
    operator/informer.cpp operator/job_keeper.cpp operator/launch_review.cpp operator/operator.cpp
    operator/operator_api.cpp operator/pod_logs.cpp operator/status_events.cpp
    operator/work_queue.cpp operator/sweep_keeper.cpp
    metric_reader.cpp page_builder.cpp submit_request.cpp
    sweeps/driver.cpp sweeps/placement.cpp sweeps/steering.cpp sweeps/sweep_api.cpp
    sweeps/sweep_directory.cpp sweeps/sweep_logs.cpp sweeps/sweeps.cpp sweeps/trial_ending.cpp
  USES muster_backends muster_jobfile)
target_link_libraries(muster_controller PRIVATE SQLite::SQLite3)

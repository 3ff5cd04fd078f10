muster_folder(muster_controller
  SOURCES
    cancel_request.cpp controller.cpp dashboard_routes.cpp database.cpp event_reader.cpp
    job_documents.cpp job_index.cpp job_routes.cpp job_store.cpp keyed_submission.cpp log_reader.cpp
    masking.cpp metric_reader.cpp openapi.cpp page_builder.cpp private_home.cpp profile.cpp
    reconciler.cpp rest_api.cpp routes.cpp submit_request.cpp operator/callers.cpp
    operator/cluster_cache.cpp operator/decision.cpp operator/election.cpp operator/informer.cpp
    operator/holds.cpp
    operator/job_keeper.cpp operator/launch_review.cpp operator/operator.cpp
    operator/operator_api.cpp operator/pod_logs.cpp operator/status_events.cpp
    operator/sweep_keeper.cpp operator/work_queue.cpp sweeps/driver.cpp sweeps/placement.cpp
    sweeps/pruning.cpp sweeps/steering.cpp sweeps/submitter_environment.cpp sweeps/sweep_api.cpp
    sweeps/sweep_directory.cpp sweeps/sweep_logs.cpp sweeps/sweeps.cpp sweeps/trial_ending.cpp
  USES muster_backends muster_jobfile)
target_link_libraries(muster_controller PRIVATE SQLite::SQLite3)

# The dashboard is built in, with its chart library, so that it needs nothing from the network.
find_file(MUSTER_CHART_JS NAMES chart.min.js chart.umd.min.js chart.umd.js
  PATHS /usr/share/javascript/chart.js /usr/local/share/javascript/chart.js NO_DEFAULT_PATH
  DOC "Chart.js as one script, for the dashboard; OFF builds it without charts")
if(NOT EXISTS "${MUSTER_CHART_JS}")
  message(WARNING "The dashboard will have no charts. Install Debian's libjs-chart.js, or set "
    "MUSTER_CHART_JS to a copy of chart.min.js, and run CMake again.")
endif()
muster_embed(muster_controller dashboard_files.inc FROM ${CMAKE_CURRENT_SOURCE_DIR}/dashboard
  FILES *.html *.js *.css *.svg AS chart_library.js ${MUSTER_CHART_JS})

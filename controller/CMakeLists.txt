muster_folder(muster_controller USES muster_backends)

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

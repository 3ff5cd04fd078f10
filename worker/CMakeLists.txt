muster_folder(muster_protocol FOLDER protocol USES muster_store)
muster_folder(muster_devices FOLDER devices USES muster_jobspec)
muster_folder(muster_diagnosis FOLDER diagnosis USES muster_protocol)
muster_folder(muster_leader FOLDER leader USES muster_diagnosis muster_devices)
muster_folder(muster_node FOLDER agent USES muster_diagnosis muster_devices)

# The probe is built in, so that it is there in any image and on any node. sitecustomize.py has a
# folder of its own here, or it would run wherever the package is on PYTHONPATH.
set(python ${CMAKE_CURRENT_SOURCE_DIR}/python)
muster_embed(muster_node probe_files.inc FROM ${python} FILES muster_probe/*.py muster/*.py
  AS sitecustomize.py ${python}/startup/sitecustomize.py)
muster_embed(muster_devices check_scripts.inc FROM ${python}/checks FILES nvml.py pair.py)
muster_embed(muster_leader webhook_script.inc FROM ${python}/notify FILES webhook.py)

add_executable(muster-agent main.cpp)
set_source_files_properties(${PROJECT_SOURCE_DIR}/backends/registry.cpp
  PROPERTIES COMPILE_DEFINITIONS MUSTER_AGENT)
target_link_libraries(muster-agent PRIVATE muster_backends)
target_precompile_headers(muster-agent REUSE_FROM muster_precompiled)
# So that it runs in any image, and on any cluster's glibc. It gets no YAML, TLS or SQLite, and does
# not link if it comes to need them.
muster_link_statically(muster-agent)

if(MUSTER_RUNTIME)
  add_subdirectory(runtime)
endif()

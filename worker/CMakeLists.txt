add_subdirectory(protocol)
add_subdirectory(diagnosis)
add_subdirectory(agent)
add_subdirectory(leader)
add_subdirectory(remote)

muster_folder(muster_worker SOURCES examination.cpp pod.cpp
  USES muster_leader muster_node muster_remote)
add_executable(muster-agent main.cpp)
target_link_libraries(muster-agent PRIVATE muster_worker)
# So that it runs in any image, and on any cluster's glibc. Sanitizers cannot be linked statically.
if(NOT MUSTER_SANITIZE)
  target_link_options(muster-agent PRIVATE -static)
endif()

if(MUSTER_RUNTIME)
  add_subdirectory(runtime)
endif()

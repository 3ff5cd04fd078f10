# muster-portable is `muster` linked statically and without cpprestsdk, so that it runs on any Linux
# of its architecture. It is built on request, where the static libraries are installed.

find_library(STATIC_SSL libssl.a)
find_library(STATIC_SQLITE libsqlite3.a)
find_library(STATIC_YAML libyaml-cpp.a)
if(MUSTER_SANITIZE OR NOT (STATIC_SSL AND STATIC_SQLITE AND STATIC_YAML))
  return()
endif()

add_executable(muster-portable EXCLUDE_FROM_ALL
  static_lookups.cpp ${PROJECT_SOURCE_DIR}/cli/main.cpp
  ${PROJECT_SOURCE_DIR}/common/http/cpprest_client.cpp)
set_target_properties(muster-portable PROPERTIES
  OUTPUT_NAME muster RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(muster-portable PRIVATE muster_cli)
muster_link_statically(muster-portable ${STATIC_YAML} ${LIBYAML} ${STATIC_SQLITE} ${STATIC_SSL})
install(TARGETS muster-portable RUNTIME DESTINATION bin COMPONENT portable EXCLUDE_FROM_ALL)

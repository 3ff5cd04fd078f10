find_package(nlohmann_json 3 REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
add_custom_target(fuzzers)

# Outside a fuzzing build the sources are only declared, so that clang-tidy knows their flags.
add_library(muster_mutator OBJECT EXCLUDE_FROM_ALL mutator.cpp)
function(muster_fuzzer name)
  if(MUSTER_FUZZ)
    add_executable(${name} ${name}.cpp)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_link_libraries(${name} PRIVATE muster_mutator ${ARGN})
endfunction()

muster_fuzzer(job_file muster_backends muster_jobfile)
muster_fuzzer(probe_messages muster_node)
muster_fuzzer(rest_bodies muster_controller muster_protocol)
if(TARGET muster-train-core)
  muster_fuzzer(data_readers muster-train-core nlohmann_json::nlohmann_json)
endif()

if(NOT MUSTER_FUZZ)
  return()
endif()

# Most of each library is out of the fuzzers' reach, and Beast alone takes minutes to instrument.
function(filter_sources target mode pattern)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources ${mode} REGEX "${pattern}")
  set_target_properties(${target} PROPERTIES SOURCES "${sources}")
endfunction()

filter_sources(muster_common EXCLUDE "^(command_line|cpus|gpus|line_joiner|signals)\\.")
filter_sources(muster_common EXCLUDE "^http/([^m]|m[^e])")
filter_sources(muster_node INCLUDE "^(black_box|rank_socket)\\.")
filter_sources(muster_backends INCLUDE
  "/(commands|container|job_resource|manifests|script|seating)\\.")
filter_sources(muster_controller INCLUDE
  "^(dashboard_routes|event_reader|job_routes|openapi|reconciler|routes)\\.")
get_target_property(uses muster_backends LINK_LIBRARIES)
list(REMOVE_ITEM uses muster_http_client)
set_target_properties(muster_backends PROPERTIES
  LINK_LIBRARIES "${uses}" INTERFACE_LINK_LIBRARIES "${uses}")
if(TARGET muster-ddp-core)
  filter_sources(muster-ddp-core INCLUDE "/(crc32|files|manifest|safetensors)\\.")
  filter_sources(muster-train-core INCLUDE "^(dataset|idx)\\.")
endif()

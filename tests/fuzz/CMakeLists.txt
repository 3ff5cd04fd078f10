find_package(nlohmann_json 3 REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
add_custom_target(fuzzers)

add_library(muster_mutator OBJECT EXCLUDE_FROM_ALL mutator.cpp)
add_library(muster_replay OBJECT EXCLUDE_FROM_ALL replay.cpp)

# Outside a fuzzing build, each is a test that runs its seeds.
function(muster_fuzzer name)
  add_executable(${name} ${name}.cpp)
  add_dependencies(fuzzers ${name})
  if(MUSTER_FUZZ)
    target_link_libraries(${name} PRIVATE muster_mutator ${ARGN} -fsanitize=fuzzer)
  else()
    target_link_libraries(${name} PRIVATE muster_replay ${ARGN})
    target_compile_options(${name} PRIVATE -O0)
    add_dependencies(unit-tests ${name})
    add_test(NAME ${name}-seeds COMMAND ${name} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
  endif()
endfunction()

muster_fuzzer(job_file muster_backends)
muster_fuzzer(probe_messages muster_backends)
# Under a sanitizer the linker keeps all of the agent, which needs the agent's registry.
target_compile_definitions(probe_messages PRIVATE MUSTER_AGENT)
muster_fuzzer(rest_bodies muster_controller)
if(TARGET muster-train-core)
  muster_fuzzer(data_readers muster-train-core nlohmann_json::nlohmann_json)
endif()

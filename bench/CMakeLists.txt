# What `make bench` builds besides the product.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
add_custom_target(bench-programs)

add_executable(simulate-agents EXCLUDE_FROM_ALL simulate_agents.cpp simulated_link.cpp)
target_link_libraries(simulate-agents PRIVATE muster_backends)
add_dependencies(bench-programs simulate-agents)

if(TARGET muster::ddp)
  add_executable(time-all-reduce EXCLUDE_FROM_ALL time_all_reduce.cpp)
  target_link_libraries(time-all-reduce PRIVATE muster::ddp)
  target_compile_definitions(time-all-reduce PRIVATE AT_PER_OPERATOR_HEADERS)
  add_dependencies(bench-programs time-all-reduce)
endif()

find_package(nlohmann_json 3 REQUIRED)
find_package(ZLIB REQUIRED)

add_executable(runtime-tests
               gpu_signs_test.cpp placement_test.cpp reporting_test.cpp sampler_test.cpp)
add_executable(collectives-tests
               collectives/call_queue_test.cpp
               collectives/failures_test.cpp
               collectives/reduce_test.cpp
               collectives/rendezvous_test.cpp
               collectives/results_test.cpp)
# Its reference goes through millions of numbers.
set_source_files_properties(collectives/results_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
foreach(program runtime-tests collectives-tests)
  target_link_libraries(${program} PRIVATE
                        muster-ddp-core GTest::gtest_main nlohmann_json::nlohmann_json)
  muster_register_test(${program})
endforeach()

add_subdirectory(train)

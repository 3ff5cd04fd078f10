find_package(nlohmann_json 3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_executable(runtime-tests
               dataset_test.cpp
               options_test.cpp
               reporting_test.cpp
               ring_test.cpp
               sampler_test.cpp)
target_link_libraries(runtime-tests PRIVATE muster-runtime-core GTest::gtest_main
                      nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB)

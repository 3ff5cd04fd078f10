target_sources(runtime-tests PRIVATE
  checkpoint_folder_test.cpp dataset_test.cpp norm_pool_test.cpp options_test.cpp
  safetensors_test.cpp steps_test.cpp)
target_link_libraries(runtime-tests PRIVATE muster-train-core GTest::gmock ZLIB::ZLIB)

if(TARGET muster-ddp)
  add_executable(checkpoints-tests checkpoints_test.cpp)
  target_link_libraries(checkpoints-tests PRIVATE muster::ddp GTest::gtest_main)
  muster_register_test(checkpoints-tests)
endif()

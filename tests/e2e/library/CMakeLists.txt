# The scenarios are headers of one source file, since each file that includes LibTorch costs a minute.
add_executable(library-rank rank.cpp)
target_link_libraries(library-rank PRIVATE muster::ddp)
if(TARGET muster-nccl)
  add_dependencies(library-rank muster-nccl)
  set_target_properties(library-rank PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:muster-nccl>)
endif()

# For clang-tidy. Its test builds it as a user would, against the installed library.
add_executable(own-model-example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/own-model/train.cpp)
target_link_libraries(own-model-example PRIVATE muster::ddp)

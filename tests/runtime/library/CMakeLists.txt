# The scenarios are headers of one source file, since each file that includes LibTorch costs a minute.
add_executable(library-rank rank.cpp)
target_link_libraries(library-rank PRIVATE muster::ddp)

# For clang-tidy. Its test builds it as a user would, against the installed library.
add_executable(own-model-example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/own-model/train.cpp)
target_link_libraries(own-model-example PRIVATE muster::ddp)

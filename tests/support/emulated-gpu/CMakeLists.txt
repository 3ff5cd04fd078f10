# `run` builds the emulator for the PyTorch that it is given. This target is for clang-tidy.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB site CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages)
add_library(emulated-gpu OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(emulated-gpu SYSTEM PRIVATE
  ${site}/nvidia/nccl/include ${site}/nvidia/cu13/include ${site}/triton/backends/nvidia/include)

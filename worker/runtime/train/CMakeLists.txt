find_package(CLI11 QUIET)
if(NOT CLI11_FOUND)
  message(WARNING "Skipping muster-train, which needs CLI11. muster::ddp does not.")
  return()
endif()

add_library(muster-train-core STATIC
  dataset.cpp fit.cpp idx.cpp norm_pool_kernels.cpp options.cpp passes.cpp progress.cpp recipe.cpp
  settings.cpp)
target_link_libraries(muster-train-core PUBLIC muster-ddp-core PRIVATE CLI11::CLI11)
muster_unity(muster-train-core)

if(NOT TARGET muster-libtorch)
  return()
endif()

add_executable(muster-train main.cpp models.cpp norm_pool.cpp optimizer.cpp trainer.cpp)
target_link_libraries(muster-train PRIVATE muster-train-core muster::ddp)
muster_unity(muster-train)
target_compile_definitions(muster-train PRIVATE AT_PER_OPERATOR_HEADERS)
# The NCCL transport is looked for in ../lib. LibTorch's folder is named, because CMake leaves out
# one inside the source tree, as .venv is. One path for both trees has no empty entry as padding.
set_target_properties(muster-train PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib;${torch_root}/lib" INSTALL_RPATH_USE_LINK_PATH ON
  BUILD_WITH_INSTALL_RPATH ON TORCH_VERSION "${torch_version}")
# As a part of muster, it is installed behind a script that finds LibTorch.
if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS muster-train RUNTIME DESTINATION bin)
endif()

# Plain C++ that needs the headers of CUDA and NCCL. It is compiled wherever they are found.
set(MUSTER_NCCL AUTO CACHE STRING "Build libmuster-nccl.so: ON, OFF, or AUTO where it can be")
if(NOT TARGET muster-libtorch OR NOT MUSTER_NCCL)
  return()
endif()

file(GLOB wheels "${torch_root}/../nvidia/*")
find_program(MUSTER_NVCC nvcc)
get_filename_component(toolkit "${MUSTER_NVCC}/../.." ABSOLUTE)
set(roots ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} ${wheels} ${toolkit} /usr/local/cuda)
set(suffixes include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
# PyTorch's wheels bring cuda_runtime.h, but not always what it includes.
find_path(MUSTER_CUDA_CRT_INCLUDE crt/host_config.h HINTS ${roots} PATH_SUFFIXES ${suffixes})
find_path(MUSTER_CUDA_INCLUDE cuda_runtime.h
          HINTS ${MUSTER_CUDA_CRT_INCLUDE} ${roots} PATH_SUFFIXES ${suffixes})
# The layout of PyTorch's classes depends on NCCL's version, so its own copy comes first.
find_path(MUSTER_NCCL_INCLUDE nccl.h HINTS ${wheels} ${roots} PATH_SUFFIXES ${suffixes})

if(NOT EXISTS "${torch_root}/lib/libtorch_cuda.so")
  set(lack "this PyTorch has no CUDA")
elseif(NOT MUSTER_CUDA_CRT_INCLUDE OR NOT MUSTER_CUDA_INCLUDE OR NOT MUSTER_NCCL_INCLUDE)
  set(lack "the headers of CUDA or NCCL were not found; install the toolkit, or set CUDAToolkit_ROOT")
endif()
if(lack AND MUSTER_NCCL STREQUAL AUTO)
  message(STATUS "Skipping NCCL, so GPUs will exchange through the CPU: ${lack}")
  return()
elseif(lack)
  message(FATAL_ERROR "MUSTER_NCCL is on, but ${lack}")
endif()

add_library(muster-nccl MODULE plugin.cpp)
target_include_directories(muster-nccl PRIVATE .. ../include)
list(TRANSFORM wheels APPEND /include OUTPUT_VARIABLE wheel_includes)
target_include_directories(muster-nccl SYSTEM PRIVATE ${MUSTER_NCCL_INCLUDE} ${MUSTER_CUDA_INCLUDE}
                           ${MUSTER_CUDA_CRT_INCLUDE} ${wheel_includes})
target_compile_definitions(muster-nccl PRIVATE USE_C10D_NCCL AT_PER_OPERATOR_HEADERS)
target_link_libraries(muster-nccl PRIVATE muster-libtorch
                      "${torch_root}/lib/libtorch_cuda.so" "${torch_root}/lib/libc10_cuda.so")
target_link_options(muster-nccl PRIVATE -Wl,--no-undefined)
set_target_properties(muster-nccl PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS muster-nccl LIBRARY DESTINATION lib COMPONENT ddp)

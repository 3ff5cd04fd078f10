cmake_minimum_required(VERSION 3.21)
project(muster-runtime VERSION 0.1.0 LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

find_package(Threads REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(ZLIB REQUIRED)

include(cmake/unity.cmake)
include(cmake/libtorch.cmake)
if(NOT TARGET muster-libtorch)
  set(advice "set MUSTER_PYTHON (now '${MUSTER_PYTHON}') to a Python that has PyTorch")
  if(PROJECT_IS_TOP_LEVEL)
    message(FATAL_ERROR "LibTorch was not found; ${advice}")
  endif()
  message(STATUS "Skipping muster-train and muster::ddp; to build them, ${advice}")
endif()

# What needs no LibTorch, so that it builds, and is tested under sanitizers, without one.
add_library(muster-ddp-core STATIC base/unix_socket.cpp)
target_include_directories(muster-ddp-core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(muster-ddp-core
  PUBLIC Threads::Threads ZLIB::ZLIB PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(TARGET muster-libtorch)
  if(NOT libtorch_cxx11_abi)
    target_compile_definitions(muster-ddp-core PUBLIC _GLIBCXX_USE_CXX11_ABI=0)
  endif()
  add_library(muster-ddp STATIC)
  add_library(muster::ddp ALIAS muster-ddp)
  target_link_libraries(muster-ddp PUBLIC muster-ddp-core muster-libtorch ${CMAKE_DL_LIBS})
  # Halves the time that LibTorch's headers take.
  target_compile_definitions(muster-ddp PRIVATE AT_PER_OPERATOR_HEADERS)
  include(cmake/install.cmake)
endif()

add_subdirectory(collectives)
add_subdirectory(reporting)
add_subdirectory(storage)
add_subdirectory(ddp)
muster_unity(muster-ddp-core)
if(TARGET muster-ddp)
  muster_unity(muster-ddp)
endif()
add_subdirectory(nccl)
add_subdirectory(train)

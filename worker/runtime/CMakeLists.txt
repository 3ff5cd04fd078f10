cmake_minimum_required(VERSION 3.21)
project(muster-runtime LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
add_compile_options(-Wall -Wextra)

find_package(nlohmann_json 3 REQUIRED)
find_package(ZLIB REQUIRED)

# Everything that needs no LibTorch, so that it builds and is tested without one.
set(core_sources
    dataset.cpp
    idx.cpp
    options.cpp
    placement.cpp
    progress.cpp
    rendezvous.cpp
    reporter.cpp
    ring.cpp
    sampler.cpp
    tcp.cpp)
set(core_libraries nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_library(muster-runtime-core STATIC ${core_sources})
target_include_directories(muster-runtime-core PUBLIC .)
target_link_libraries(muster-runtime-core PRIVATE ${core_libraries})

include(libtorch.cmake)
if(NOT TARGET muster-libtorch)
  set(advice "set MUSTER_PYTHON (now '${MUSTER_PYTHON}') to a Python that has PyTorch")
  if(PROJECT_IS_TOP_LEVEL)
    message(FATAL_ERROR "LibTorch was not found; ${advice}")
  endif()
  message(STATUS "Skipping muster-train; to build it, ${advice}")
  return()
endif()

add_executable(muster-train main.cpp process_group.cpp trainer.cpp)
target_link_libraries(muster-train PRIVATE muster-libtorch)
set_target_properties(muster-train PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(libtorch_cxx11_abi)
  target_link_libraries(muster-train PRIVATE muster-runtime-core)
else()
  # The library above has the system's std::string, which this LibTorch cannot share.
  target_sources(muster-train PRIVATE ${core_sources})
  target_link_libraries(muster-train PRIVATE ${core_libraries})
endif()

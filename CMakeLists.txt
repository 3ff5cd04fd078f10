cmake_minimum_required(VERSION 3.22)
project(muster VERSION 0.1.0 LANGUAGES CXX)

option(MUSTER_RUNTIME "Build muster-train, which needs PyTorch" ON)
option(MUSTER_TESTS "Build the unit tests" ON)
option(MUSTER_CPPREST "Make muster's outgoing calls with cpprestsdk, where it is installed" ON)
option(MUSTER_WERROR "Treat warnings as errors" OFF)
set(MUSTER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)
include(cmake/Folder.cmake)

find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
find_library(STATIC_CRYPTO libcrypto.a REQUIRED)

add_subdirectory(common)

if(MUSTER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

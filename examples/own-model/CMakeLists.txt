# cmake -B build -DCMAKE_PREFIX_PATH=WHERE_MUSTER_IS_INSTALLED && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(own-model LANGUAGES CXX)

find_package(muster REQUIRED)
add_executable(train train.cpp)
target_link_libraries(train PRIVATE muster::ddp)

# muster_folder(NAME [FOLDER path] [EXCEPT file...] [APART regex] [USES target...])
#
# Makes a library of the sources in and below a folder, by default the current one. Its headers are
# included by their path from the root, and are visible only to targets that use it, so an include
# against the layering does not compile. APART is muster_unity's.
function(muster_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;APART" "EXCEPT;USES")
  get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}/${arg_FOLDER}" ABSOLUTE)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${folder})
  set(view ${PROJECT_BINARY_DIR}/include/${name})
  get_filename_component(parent ${view}/${path} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${folder} ${view}/${path} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  list(REMOVE_ITEM sources ${arg_EXCEPT} "")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${view})
  target_link_libraries(${name} PUBLIC ${arg_USES})
  target_precompile_headers(${name} REUSE_FROM muster_precompiled)
  muster_unity(${name} ${arg_APART})
endfunction()

file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(muster_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(muster_precompiled PRIVATE muster_libraries)
target_precompile_headers(muster_precompiled PRIVATE cmake/precompiled.h)

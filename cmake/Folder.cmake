# muster_folder(NAME [FOLDER path] [EXCEPT file...] [USES target...])
#
# Makes a library of the sources in and below a folder, by default the current one. Its headers are
# included by their path from the root, and are visible only to targets that use it, so an include
# against the layering does not compile.
function(muster_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER" "EXCEPT;USES")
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
endfunction()

# muster_precompile(NAME header...) makes a target whose precompiled header others can reuse.
function(muster_precompile name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE muster_libraries)
  target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h ${ARGN})
endfunction()

# muster_folder(NAME SOURCES file... [USES target...])
#
# Makes the current folder a library. Its headers are included by their path from the root, and are
# visible only to targets that use it, so an include against the layering does not compile.
function(muster_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "SOURCES;USES")
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(view ${PROJECT_BINARY_DIR}/include/${name})
  get_filename_component(parent ${view}/${path} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${path} SYMBOLIC)

  add_library(${name} STATIC ${folder_SOURCES})
  target_include_directories(${name} PUBLIC ${view})
  target_link_libraries(${name} PUBLIC ${folder_USES})
endfunction()

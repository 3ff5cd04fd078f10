# muster_unity(TARGET [REGEX])
#
# Compiles the target's sources of each folder as one file, but for those that match REGEX. Most of
# a file's time goes on the headers and templates that it shares with its neighbours. So a name in
# an unnamed namespace must be the only one in its folder.
function(muster_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  if(ARGC GREATER 1)
    list(FILTER sources EXCLUDE REGEX "${ARGV1}")
  endif()
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} ABSOLUTE)
    get_filename_component(folder ${folder} DIRECTORY)
    get_filename_component(group ${folder} NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

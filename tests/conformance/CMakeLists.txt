# muster_programs_with(BACKEND) makes a muster and a muster-agent that also know the backend in that
# folder. The programs that are shipped do not.
function(muster_programs_with backend)
  muster_folder(muster_${backend} FOLDER ${backend} APART . USES muster_backends)
  # That header is compiled for an optimised build, and tests are not.
  set_target_properties(muster_${backend} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  foreach(program muster muster-agent)
    add_executable(${backend}-${program})
    set_target_properties(${backend}-${program} PROPERTIES
      OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${backend})
    target_compile_definitions(${backend}-${program}
      PRIVATE "MUSTER_EXTRA_BACKENDS=MUSTER_BACKEND(${backend})")
    target_link_libraries(${backend}-${program} PRIVATE muster_${backend})
  endforeach()
  target_sources(${backend}-muster PRIVATE ${PROJECT_SOURCE_DIR}/cli/main.cpp)
  target_link_libraries(${backend}-muster PRIVATE muster_cli)
  target_sources(${backend}-muster-agent PRIVATE ${PROJECT_SOURCE_DIR}/worker/main.cpp)
  target_compile_definitions(${backend}-muster-agent PRIVATE MUSTER_AGENT)
  muster_link_statically(${backend}-muster-agent)
endfunction()

muster_programs_with(wrapped)

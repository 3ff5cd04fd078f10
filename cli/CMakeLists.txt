muster_folder(muster_cli EXCEPT main.cpp USES muster_controller)
muster_embed(muster_cli cli_files.inc FROM ${CMAKE_CURRENT_SOURCE_DIR}/files FILES *.in *.py completion.*)

add_executable(muster main.cpp)
target_link_libraries(muster PRIVATE muster_cli)
add_dependencies(muster muster-agent)

# muster looks for py-spy beside itself. A link keeps this machine's paths out of the program.
if(IS_ABSOLUTE "${MUSTER_PYTHON}")
  get_filename_component(python_folder "${MUSTER_PYTHON}" DIRECTORY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  file(CREATE_LINK "${python_folder}/py-spy" ${PROJECT_BINARY_DIR}/bin/py-spy SYMBOLIC)
endif()

set(manual ${PROJECT_BINARY_DIR}/muster.1)
add_custom_command(OUTPUT ${manual} COMMAND muster man > ${manual} DEPENDS muster)
add_custom_target(muster-manual ALL DEPENDS ${manual})

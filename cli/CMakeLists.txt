muster_folder(muster_cli EXCEPT main.cpp USES muster_controller)
muster_embed(muster_cli cli_files.inc FROM ${CMAKE_CURRENT_SOURCE_DIR}/files FILES *.in *.py completion.*)

add_executable(muster main.cpp)
target_link_libraries(muster PRIVATE muster_cli)
add_dependencies(muster muster-agent)

set(manual ${PROJECT_BINARY_DIR}/muster.1)
add_custom_command(OUTPUT ${manual} COMMAND muster man > ${manual} DEPENDS muster)
add_custom_target(muster-manual ALL DEPENDS ${manual})

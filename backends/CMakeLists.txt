# The static agent takes objects whole, and must not get a controller's half with a leader's.
muster_folder(muster_backends EXCEPT registry.cpp APART . USES muster_leader muster_node)
# The registry differs between programs, and the libraries below this one call it.
target_sources(muster_backends INTERFACE
  $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${CMAKE_CURRENT_SOURCE_DIR}/registry.cpp>)

# The default template is built in, so that muster is whole without its source tree.
set(template ${PROJECT_SOURCE_DIR}/slurm/job.sbatch.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
file(READ ${template} text)
file(CONFIGURE OUTPUT generated/job.sbatch.inc CONTENT "R\"template(@text@)template\"\n" @ONLY)
target_include_directories(muster_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

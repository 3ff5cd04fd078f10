muster_folder(muster_backends USES muster_leader muster_node)

# The default template is built in, so that muster is whole without its source tree.
set(template ${PROJECT_SOURCE_DIR}/slurm/job.sbatch.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
file(READ ${template} text)
file(CONFIGURE OUTPUT generated/job.sbatch.inc CONTENT "R\"template(@text@)template\"\n" @ONLY)
target_include_directories(muster_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

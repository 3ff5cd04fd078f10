# The static agent takes objects whole, so what needs YAML or TLS is apart from the rest. text.cpp
# sets fmt up in a way of its own.
muster_folder(muster_common APART "^http/|yaml_(reader|source)|text/text" USES muster_libraries)
set_source_files_properties(command_line.cpp
  PROPERTIES COMPILE_DEFINITIONS MUSTER_VERSION="${PROJECT_VERSION}")
if(MUSTER_CPPREST AND CPPREST)
  set_source_files_properties(http/cpprest_client.cpp
    PROPERTIES COMPILE_DEFINITIONS MUSTER_HAVE_CPPREST)
endif()

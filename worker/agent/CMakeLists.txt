muster_folder(muster_node
  SOURCES
    agent.cpp black_box.cpp checkpoint_watch.cpp gang.cpp keeper.cpp leader_link.cpp
    leader_search.cpp lease.cpp log_file.cpp lookout.cpp memory_watch.cpp output_capture.cpp
    probe_files.cpp rank_socket.cpp scorekeeper.cpp setup.cpp source_lines.cpp standbys.cpp
    vitals.cpp warm_command.cpp
  USES muster_diagnosis)

# The probe is built in, so that it is there in any image and on any node.
set(python ${PROJECT_SOURCE_DIR}/worker/python)
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${python}
  ${python}/muster_probe/*.py ${python}/muster/*.py)
set(entries "")
foreach(file IN ITEMS ${files} startup/sitecustomize.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${python}/${file})
  file(READ ${python}/${file} text)
  # It has a folder of its own here, or it would run wherever the package is on PYTHONPATH.
  string(REPLACE startup/ "" name ${file})
  string(APPEND entries "{\"${name}\", R\"python(${text})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/probe_files.inc CONTENT "@entries@" @ONLY)
target_include_directories(muster_node PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

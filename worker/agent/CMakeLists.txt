muster_folder(muster_node
  SOURCES
    agent.cpp gang.cpp keeper.cpp leader_link.cpp leader_search.cpp output_capture.cpp
    rank_socket.cpp setup.cpp
  USES muster_diagnosis)

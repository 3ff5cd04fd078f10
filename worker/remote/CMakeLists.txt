muster_folder(muster_remote
  SOURCES file_store.cpp remote_session.cpp results.cpp
  USES muster_jobspec)

muster_folder(muster_remote SOURCES file_store.cpp remote_session.cpp USES muster_jobspec)

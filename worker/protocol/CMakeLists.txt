muster_folder(muster_protocol SOURCES messages.cpp USES muster_jobspec)

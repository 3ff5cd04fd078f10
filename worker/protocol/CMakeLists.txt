muster_folder(muster_protocol SOURCES messages.cpp sighting.cpp USES muster_jobspec)

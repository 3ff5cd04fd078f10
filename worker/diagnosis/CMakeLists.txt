muster_folder(muster_diagnosis SOURCES rank_failure.cpp traceback.cpp USES muster_protocol)

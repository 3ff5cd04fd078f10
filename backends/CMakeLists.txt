muster_folder(muster_backends SOURCES backend.cpp local/local_backend.cpp USES muster_jobspec)

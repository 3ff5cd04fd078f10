muster_folder(muster_store USES muster_jobspec)

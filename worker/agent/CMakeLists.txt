muster_folder(muster_node
  SOURCES
    agent.cpp black_box.cpp checkpoint_watch.cpp gang.cpp job_files.cpp keeper.cpp leader_link.cpp
    leader_search.cpp lease.cpp log_file.cpp lookout.cpp memory_watch.cpp nccl_conf.cpp
    output_capture.cpp output_copy.cpp output_metrics.cpp probe_files.cpp rank_socket.cpp
    redaction.cpp report_counter.cpp scorekeeper.cpp setup.cpp source_lines.cpp standbys.cpp
    vitals.cpp warm_command.cpp
  USES muster_diagnosis)

# The probe is built in, so that it is there in any image and on any node.
set(python ${PROJECT_SOURCE_DIR}/worker/python)
# sitecustomize.py has a folder of its own here, or it would run wherever the package is on
# PYTHONPATH.
muster_embed(muster_node probe_files.inc FROM ${python} FILES muster_probe/*.py muster/*.py
  AS sitecustomize.py ${python}/startup/sitecustomize.py)

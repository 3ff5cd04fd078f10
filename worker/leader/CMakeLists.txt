muster_folder(muster_leader
  SOURCES
    agent_port.cpp cluster_agents.cpp gpu_lease.cpp gpu_queue.cpp leader.cpp local_agents.cpp
    local_venue.cpp lock_board.cpp
    master_choice.cpp pod_venue.cpp rank_status.cpp recorder.cpp reserve.cpp restart_policy.cpp
    scheduler.cpp slurm_venue.cpp status_file.cpp stop_requests.cpp succession.cpp supervisor.cpp
    supervisor_restarts.cpp supervisor_verdicts.cpp timekeeper.cpp warnings.cpp
  USES muster_diagnosis)

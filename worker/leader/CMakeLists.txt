muster_folder(muster_leader
  SOURCES
    agent_port.cpp gpu_lease.cpp leader.cpp local_agents.cpp rank_status.cpp recorder.cpp
    cluster_agents.cpp cluster_duties.cpp master_choice.cpp scheduler.cpp succession.cpp
    local_venue.cpp pod_venue.cpp stop_requests.cpp supervisor.cpp
  USES muster_diagnosis)

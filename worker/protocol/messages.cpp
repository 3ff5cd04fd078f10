#include "worker/protocol/messages.h"

namespace muster {

std::string launch_key(const std::string& token, int launch) {
  return formatted("{}/{}", token, launch);
}

bool ProcessReport::failed() const {
  return ended && !stopped && (!exit().ok() || !launch_error.empty());
}

Duration report_interval(const JobSpec& spec) {
  return std::min<Duration>(spec.failure_policy.node_timeout / 4, 5s);
}

// Progress from all nodes together stays under 2,000 reports a second.
Duration report_spacing(const JobSpec& spec) {
  return std::max<Duration>(200ms, spec.nodes * 1ms / 2);
}

Verdict unreachable(const std::string& from, const std::string& to, Strings tries) {
  return {.reason = Reason::Unreachable,
          .message = formatted("{} cannot reach {}, the job's first node, at any of its addresses.",
                               from, to),
          .hint =
              "Ranks need TCP between the nodes, on any port. Look for a firewall, a NetworkPolicy "
              "or a dead link. On Slurm, `slurm.exclude` avoids a node.",
          .evidence = {{"What " + from + " found", {}, std::move(tries)}}};
}

const LeaderRoute* NodeReport::route_to(const std::string& address) const {
  for (const auto& route : routes) {
    if (route.address == address) return &route;
  }
  return nullptr;
}

MUSTER_RECORD(LeaderAddress, format, host, addresses, port, patience, pid);
MUSTER_RECORD(NodeNote, format, how, verdict);
MUSTER_RECORD(LeaderRoute, address, interface);
MUSTER_RECORD(Briefing, job_id, checkpoint_dir, spec);
MUSTER_RECORD(ProcessReport, rank, pid, ended, exit_code, signal, stopped, launch_error, launch_fix,
              last_output, unprobed_pytorch, activity, exception, place, memory_kill, shm_use,
              shm_full);

Type Progress::describe() {
  using S = Progress;
  return record<S>("Progress", "",
                   {field("rank", &S::rank).required(), field("step", &S::step),
                    field("metrics", &S::metrics), field("notFinite", &S::not_finite),
                    field("source", &S::source), field("unreadable", &S::unreadable),
                    field("point", &S::point), field("loggedStep", &S::logged_step)});
}

bool Progress::has(const std::string& name) const {
  return metrics.contains(name) || contains(not_finite, name) || unreadable.contains(name);
}

void Progress::update(const Progress& newer) {
  rank = newer.rank;
  if (newer.step) step = newer.step;
  const auto makes_room_for = [&](const std::string& name) {
    metrics.erase(name);
    unreadable.erase(name);
    std::erase(not_finite, name);
    return metrics.size() + not_finite.size() < kMostMetrics + kMostLoggedMetrics;
  };
  for (const auto& [name, value] : newer.metrics) {
    if (makes_room_for(name)) metrics[name] = value;
  }
  for (const auto& name : newer.not_finite) {
    if (makes_room_for(name)) not_finite.push_back(name);
  }
  for (const auto& [name, text] : newer.unreadable) {
    if (makes_room_for(name) && unreadable.size() < kMostMetrics) unreadable[name] = text;
  }
}

MUSTER_RECORD(PausedRank, rank, place, reads_input);

Type NodeReport::describe() {
  using S = NodeReport;
  return record<S>("NodeReport", "",
                   {field("sequence", &S::sequence),
                    field("host", &S::host),
                    field("machine", &S::machine),
                    field("ready", &S::ready),
                    field("gpus", &S::gpus),
                    field("gpuFault", &S::gpu_fault),
                    field("trouble", &S::trouble),
                    field("signal", &S::signal),
                    field("attempt", &S::attempt),
                    field("processes", &S::processes),
                    field("paused", &S::paused),
                    field("progress", &S::progress),
                    field("swept", &S::swept),
                    field("unwritten", &S::unwritten),
                    field("leftovers", &S::leftovers),
                    field("unkillable", &S::unkillable),
                    field("routes", &S::routes),
                    field("sightings", &S::snapshots),
                    field("repeats", &S::repeats),
                    field("warm", &S::warm),
                    field("whyCold", &S::why_cold),
                    field("logError", &S::log_error),
                    field("wroteCheckpoint", &S::wrote_checkpoint),
                    field("score", &S::score),
                    field("history", &S::history),
                    field("logged", &S::logged),
                    field("hasStandbys", &S::has_standbys),
                    field("farewell", &S::farewell),
                    field("check", &S::check)});
}

MUSTER_RECORD(AttemptEvidence, format, attempt, master, nodes);
MUSTER_RECORD(DesiredState, version, want, attempt, plan, interface, grace, signal, score, check,
              stalled);

}  // namespace muster

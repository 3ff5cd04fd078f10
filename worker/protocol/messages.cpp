#include "worker/protocol/messages.h"

namespace muster {

std::string launch_key(const std::string& token, int launch) {
  return formatted("{}/{}", token, launch);
}

bool ProcessReport::failed() const {
  return ended && !stopped && (!exit().ok() || !launch_error.empty());
}

const Strings& names_of(Want /*unused*/) {
  static const Strings names{"Wait", "Run", "Stop", "Leave"};
  return names;
}

Duration report_interval(const JobSpec& spec) {
  return std::min<Duration>(spec.failure_policy.node_timeout / 4, 5s);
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

Type LeaderAddress::describe() {
  using S = LeaderAddress;
  return record<S>(
      "LeaderAddress", "",
      {field("format", &S::format), field("host", &S::host), field("addresses", &S::addresses),
       field("port", &S::port), field("patience", &S::patience), field("pid", &S::pid)});
}

Type NodeNote::describe() {
  using S = NodeNote;
  return record<S>(
      "NodeNote", "",
      {field("format", &S::format), field("how", &S::how), field("verdict", &S::verdict)});
}

Type LeaderRoute::describe() {
  return record<LeaderRoute>(
      "LeaderRoute", "",
      {field("address", &LeaderRoute::address), field("interface", &LeaderRoute::interface)});
}

Type Briefing::describe() {
  using S = Briefing;
  return record<S>("Briefing", "",
                   {field("jobId", &S::job_id), field("checkpointDir", &S::checkpoint_dir),
                    field("spec", &S::spec)});
}

Type ProcessReport::describe() {
  using S = ProcessReport;
  return record<S>(
      "ProcessReport", "",
      {field("rank", &S::rank), field("pid", &S::pid), field("ended", &S::ended),
       field("exitCode", &S::exit_code), field("signal", &S::signal), field("stopped", &S::stopped),
       field("launchError", &S::launch_error), field("launchFix", &S::launch_fix),
       field("lastOutput", &S::last_output), field("unprobedPytorch", &S::unprobed_pytorch),
       field("activity", &S::activity), field("exception", &S::exception),
       field("place", &S::place), field("memoryKill", &S::memory_kill),
       field("shmUse", &S::shm_use), field("shmFull", &S::shm_full)});
}

const Strings& names_of(MetricSource /*unused*/) {
  static const Strings names{"Output", "Lightning", "Call"};
  return names;
}

Type Progress::describe() {
  using S = Progress;
  return record<S>(
      "Progress", "",
      {field("rank", &S::rank).required(), field("step", &S::step), field("metrics", &S::metrics),
       field("notFinite", &S::not_finite), field("source", &S::source),
       field("unreadable", &S::unreadable), field("point", &S::point)});
}

void Progress::update(const Progress& newer) {
  rank = newer.rank;
  if (newer.step) step = newer.step;
  const auto makes_room_for = [&](const std::string& name) {
    metrics.erase(name);
    unreadable.erase(name);
    std::erase(not_finite, name);
    return metrics.size() + not_finite.size() < kMostMetrics;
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

Type NodeReport::describe() {
  using S = NodeReport;
  return record<S>(
      "NodeReport", "",
      {field("sequence", &S::sequence),   field("host", &S::host),
       field("ready", &S::ready),         field("gpus", &S::gpus),
       field("gpuFault", &S::gpu_fault),  field("trouble", &S::trouble),
       field("signal", &S::signal),       field("attempt", &S::attempt),
       field("processes", &S::processes), field("progress", &S::progress),
       field("swept", &S::swept),         field("unwritten", &S::unwritten),
       field("leftovers", &S::leftovers), field("unkillable", &S::unkillable),
       field("routes", &S::routes),       field("sightings", &S::snapshots),
       field("warm", &S::warm),           field("whyCold", &S::why_cold),
       field("logError", &S::log_error),  field("wroteCheckpoint", &S::wrote_checkpoint),
       field("score", &S::score),         field("history", &S::history)});
}

Type AttemptEvidence::describe() {
  using S = AttemptEvidence;
  return record<S>("AttemptEvidence", "",
                   {field("format", &S::format), field("attempt", &S::attempt),
                    field("master", &S::master), field("nodes", &S::nodes)});
}

Type DesiredState::describe() {
  using S = DesiredState;
  return record<S>(
      "DesiredState", "",
      {field("version", &S::version), field("want", &S::want), field("attempt", &S::attempt),
       field("plan", &S::plan), field("interface", &S::interface), field("grace", &S::grace),
       field("signal", &S::signal), field("score", &S::score)});
}

}  // namespace muster

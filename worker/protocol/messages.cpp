#include "worker/protocol/messages.h"

namespace muster {

std::string launch_key(const std::string& token, int launch) {
  return formatted("{}/{}", token, launch);
}

bool ProcessReport::failed() const {
  return ended && !stopped && (!exit().ok() || !launch_error.empty());
}

const Words& names_of(Want /*unused*/) {
  static const Words names{"Wait", "Run", "Stop", "Leave"};
  return names;
}

Type Briefing::describe() {
  using S = Briefing;
  return record<S>("Briefing", "",
                   {field("jobId", &S::job_id), field("checkpointDir", &S::checkpoint_dir),
                    field("spec", &S::spec)});
}

Type ProcessReport::describe() {
  using S = ProcessReport;
  return record<S>("ProcessReport", "",
                   {field("rank", &S::rank), field("pid", &S::pid), field("ended", &S::ended),
                    field("exitCode", &S::exit_code), field("signal", &S::signal),
                    field("stopped", &S::stopped), field("launchError", &S::launch_error),
                    field("launchFix", &S::launch_fix), field("lastOutput", &S::last_output)});
}

Type Progress::describe() {
  using S = Progress;
  return record<S>(
      "Progress", "",
      {field("rank", &S::rank).required(), field("step", &S::step), field("metrics", &S::metrics)});
}

Type NodeReport::describe() {
  using S = NodeReport;
  return record<S>(
      "NodeReport", "",
      {field("sequence", &S::sequence), field("host", &S::host), field("ready", &S::ready),
       field("gpus", &S::gpus), field("trouble", &S::trouble), field("signal", &S::signal),
       field("attempt", &S::attempt), field("processes", &S::processes),
       field("progress", &S::progress), field("swept", &S::swept),
       field("leftovers", &S::leftovers), field("unkillable", &S::unkillable)});
}

Type Orders::describe() {
  using S = Orders;
  return record<S>(
      "Orders", "",
      {field("version", &S::version), field("want", &S::want), field("attempt", &S::attempt),
       field("plan", &S::plan), field("interface", &S::interface), field("grace", &S::grace)});
}

}  // namespace muster

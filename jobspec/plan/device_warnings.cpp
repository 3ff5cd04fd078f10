#include "jobspec/plan/device_warnings.h"

#include <algorithm>
#include <optional>

namespace muster {
namespace {

Verdict on_the_cpu(const std::string& why, const std::string& fix) {
  return {.reason = Reason::BadDevice,
          .message = sentence("Every rank's MUSTER_DEVICE is cpu, because " + why),
          .hint = fix + " If you want the CPU, set `gpusPerRank: 0`."};
}

std::optional<Verdict> warn_of_cpu(const JobSpec& spec, const std::vector<NodeOffer>& offers) {
  if (spec.gpus_per_rank) return std::nullopt;
  const auto first = [&](const auto& is) { return std::find_if(offers.begin(), offers.end(), is); };
  if (first([](auto& it) { return it.is_stand_in; }) != offers.end()) {
    return Verdict{.reason = Reason::BadDevice,
                   .message =
                       "The job asks for no GPUs. Its ranks get the CPU, unless every node turns "
                       "out to have a GPU for each.",
                   .hint = "Set `gpusPerRank`: 1 for a GPU each, or 0 for the CPU."};
  }
  if (const auto broken = first([](auto& it) { return !it.gpu_fault.empty(); });
      broken != offers.end()) {
    return on_the_cpu(
        formatted("the GPUs of {} cannot be listed: {}", broken->host, broken->gpu_fault),
        formatted("Make `{}` work there, or name the GPUs in CUDA_VISIBLE_DEVICES. After an "
                  "upgrade of the driver, reboot.",
                  contains(broken->gpu_fault, "amd-smi") ? "amd-smi list" : "nvidia-smi -L"));
  }
  const auto lacking = first([&](auto& it) { return std::ssize(it.gpus) < spec.ranks_per_node; });
  if (lacking == offers.end() || first([](auto& it) { return !it.gpus.empty(); }) == offers.end())
    return std::nullopt;
  return on_the_cpu(
      formatted("{} has {} for {}", lacking->host, counted(std::ssize(lacking->gpus), "GPU"),
                counted(spec.ranks_per_node, "rank")),
      "Use fewer ranks, or let them share GPUs with a fraction such as `gpusPerRank: 0.5`.");
}

std::optional<Verdict> warn_of_mig(const JobSpec& spec, const std::vector<NodeOffer>& offers) {
  if (!uses_mig(spec, offers)) return std::nullopt;
  const auto warning = [](const char* so, const char* fix) {
    return Verdict{
        .reason = Reason::BadDevice,
        .message = formatted("A process uses only the first MIG instance that it sees, so {}.", so),
        .hint = fix};
  };
  if (spec.launch == LaunchMode::Node && spec.ranks_per_node > 1) {
    return warning("the ranks that the command starts will all get the same one",
                   "Let muster start the ranks, with `launch: rank` and no launcher in the "
                   "command. It gives each its own.");
  }
  if (spec.gpus_per_rank > 1)
    return warning("each rank's others stay idle", "Set `gpusPerRank: 1`, or use whole GPUs.");
  return std::nullopt;
}

}  // namespace

std::vector<Verdict> device_warnings(const JobSpec& spec, const std::vector<NodeOffer>& offers) {
  std::vector<Verdict> warnings;
  for (const auto& warning : {warn_of_cpu(spec, offers), warn_of_mig(spec, offers)}) {
    if (warning) warnings.push_back(*warning);
  }
  return warnings;
}

}  // namespace muster

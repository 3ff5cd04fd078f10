#include "backends/slurm/pending_reasons.h"

#include <array>

#include "common/text/text.h"

namespace muster {
namespace {

struct Meaning {
  std::string_view part;  // of the reason; the first row that matches counts
  bool hopeless;
  std::string_view words;
};

constexpr std::array<Meaning, 27> kMeanings{{
    {"DependencyNeverSatisfied", true, "a job that it depends on did not end as required"},
    {"PartitionConfig", true,
     "no nodes of the partition have the CPUs, memory or GPUs that it asks for"},
    {"PartitionNodeLimit", true, "the partition does not allow that number of nodes"},
    {"PartitionTimeLimit", true, "its time limit is longer than the partition allows"},
    {"BadConstraints", true, "no nodes meet its constraints"},
    {"InvalidAccount", true, "its account is not valid"},
    {"InvalidQOS", true, "its QOS is not valid"},
    {"NotAllowed", true, "the partition does not admit its account or QOS"},
    {"MaxMemPerLimit", true, "it asks for more memory than is allowed"},
    {"PerJob", true, "it asks for more than one job may have"},
    {"PerNode", true, "it asks for more than a job may have on one node"},
    {"QOSMin", true, "it asks for less than its QOS requires"},
    {"Dependency", false, "it waits for a job that it depends on"},
    {"Priority", false, "jobs of higher priority are ahead of it"},
    {"Resources", false, "it waits for nodes to become free"},
    {"BeginTime", false,
     "its earliest start has not come; a requeued job is held back for a while"},
    {"JobHeldUser", false, "it is held until you run `scontrol release`"},
    {"JobHeldAdmin", false, "an administrator has held it"},
    {"requeued held", false, "a node failed to start it, and it is held until `scontrol release`"},
    {"ReqNodeNotAvail", false, "nodes that it needs are down, drained or reserved"},
    {"DOWN, DRAINED", false, "nodes that it needs are down, drained or kept for other partitions"},
    {"PartitionDown", false, "its partition is down"},
    {"PartitionInactive", false, "its partition is inactive"},
    {"Reservation", false, "it waits for its reservation"},
    {"QOS", false, "a limit of its QOS is reached, until other jobs end"},
    {"Assoc", false, "a limit of your account is reached, until other jobs end"},
    {"Licenses", false, "it waits for a licence"},
}};

}  // namespace

std::string explain_pending(const std::string& number, const std::string& reason) {
  if (reason == "None" || reason.empty()) return formatted("Slurm job {} is queued.", number);
  const std::string code = shorten(printable(reason), 120);
  for (const auto& [part, hopeless, words] : kMeanings) {
    if (!contains(reason, part)) continue;
    if (!hopeless) return formatted("Slurm job {} is queued: {} ({}).", number, words, code);
    return formatted(
        "Slurm job {} can never start as it is: {} ({}). Cancel it, and change the job.", number,
        words, code);
  }
  return formatted("Slurm job {} is queued: {}.", number, code);
}

}  // namespace muster

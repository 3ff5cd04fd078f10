// NCCL cannot join two ranks on one GPU.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// Once a collective has ended on it, the group works, whatever its GPUs seem to be.
bool has_never_worked(const Channel& channel) {
  const auto unfinished =
      std::count_if(channel.calls.begin(), channel.calls.end(),
                    [](const RankCall& call) { return call.state != CallState::Done; });
  return channel.entered <= std::max<std::int64_t>(unfinished, 1);
}

}  // namespace

std::optional<Proof> shared_gpu(const AttemptSnapshot& snapshot, const Waits& /*waits*/) {
  std::map<Strings, std::vector<int>> users;
  for (const RankView& view : snapshot.ranks) {
    if (!view.is_heard() || view.probe != view.member) continue;
    const auto& model = view.probe->model;
    for (const Channel& channel : view.probe->channels) {
      const bool is_wrapping = model && !model->built && model->channel == channel.id;
      const bool is_calling =
          !channel.calls.empty() && channel.calls.back().state != CallState::Done;
      if (channel.backend == "nccl" && !channel.gpu.empty() && (is_wrapping || is_calling) &&
          has_never_worked(channel))
        users[{channel.id, view.host, channel.gpu, channel.host_id}].push_back(view.rank);
    }
  }
  for (const auto& [key, ranks] : users) {
    if (ranks.size() < 2) continue;
    Verdict verdict{
        .reason = Reason::BadDevice,
        .culprits = ranks,
        .message = formatted("{} are in one NCCL group and share GPU {}, which NCCL cannot do.",
                             name_ranks(snapshot, ranks), key[2]),
        .hint =
            "Put each rank's model on its own GPU, as torch.device(os.environ[\"MUSTER_DEVICE\"]) "
            "does. To share one, set `gpusPerRank: 0.5` and use gloo."};
    point_at(snapshot.ranks[ranks.back()].place(), snapshot.spec.working_dir, verdict);
    return Proof{verdict, ranks, ranks};
  }
  return std::nullopt;
}

}  // namespace muster

#include "worker/diagnosis/known_errors.h"

#include <algorithm>
#include <csignal>

#include "worker/diagnosis/hardware_errors.h"
#include "worker/diagnosis/rank_failure.h"

namespace muster {
namespace {

struct KnownError {
  Strings signs;                 // any one of them
  std::optional<Reason> reason;  // if it tells more than how the process ended
  const char* hint;
  const char* native_hint = nullptr;  // for C++ ranks, if it differs
};

constexpr const char* kNativeDeviceHint =
    "Ask for GPUs with `gpusPerRank`, and use a LibTorch that has CUDA.";

const std::vector<KnownError>& known_errors() {
  static const std::vector<KnownError> errors{
      {{"illegal memory access", "device-side assert", "misaligned address"},
       std::nullopt,
       "Run with CUDA_LAUNCH_BLOCKING=1 to get the true line. A kernel went wrong, as on an index "
       "or a label that is out of range, and CUDA reports that late."},
      {{"unspecified launch failure", "over nvlink or a hardware error"},
       std::nullopt,
       "Either a kernel or the GPU went wrong. Look for Xid in that node's `dmesg`: 13, 31 and 43 "
       "blame the kernel, and 48, 74 and 79 the hardware."},
      {{"Cuda failure 2 'out of memory'", "Cuda failure 'out of memory'", "Failed to CUDA malloc",
        "Failed to CUDA calloc"},
       Reason::OutOfMemory,
       "NCCL found no GPU memory for its buffers, and cannot use what PyTorch has cached. Make "
       "each group's first call before memory fills up, or lower the batch size."},
      {{"ibv_reg_mr failed with error Cannot allocate memory",
        "ibv_reg_mr_iova2 failed with error Cannot allocate memory",
        "ibv_create_cq failed with error Cannot allocate memory",
        "ibv_create_qp failed with error Cannot allocate memory"},
       Reason::OutOfMemory,
       "NCCL could not lock memory for InfiniBand. `ulimit -l` must be unlimited on that node."},
      {{"CUDA out of memory", "HIP out of memory", "HIP error: out of memory",
        "CUDA error: out of memory", "OutOfMemoryError", "CUBLAS_STATUS_ALLOC_FAILED"},
       Reason::OutOfMemory,
       "Lower the batch size, or see with `nvidia-smi` what else is on that GPU. Do all ranks load "
       "their checkpoint onto cuda:0?"},
      {{"can't allocate memory", "MemoryError", "std::bad_alloc", "Failed to CUDA host alloc",
        "NCCL WARN Failed to malloc", "Last Error: Failed to malloc",
        "Last error:\nFailed to malloc"},
       Reason::OutOfMemory,
       "Lower the batch size or the number of DataLoader workers, or raise `memoryPerRank`.",
       "Lower the batch size, or raise `memoryPerRank`."},
      {{"Duplicate GPU detected", "Multiple Ranks are using the same GPU"},
       Reason::BadDevice,
       "NCCL needs a GPU for each rank: use torch.device(os.environ[\"MUSTER_DEVICE\"]). To share "
       "one, set `gpusPerRank: 0.5` and use gloo.",
       kNativeDeviceHint},
      {{"invalid device ordinal", "Invalid device id", "No CUDA GPUs are available",
        "No HIP GPUs are available", "no NVIDIA driver", "not compiled with CUDA enabled",
        "But your machine only has", "No supported gpu backend found", "only supported with GPUs",
        "less than the number of accelerators", "deserialize object on CUDA device",
        "CUDA driver version is insufficient"},
       Reason::BadDevice,
       "A rank's GPUs are numbered from 0, whatever they are on the machine. Use "
       "torch.device(os.environ[\"MUSTER_DEVICE\"]), and ask for GPUs with `gpusPerRank`.",
       kNativeDeviceHint},
      {{"Expected tensor on cuda:"},
       Reason::BadDevice,
       "Call torch.cuda.set_device(os.environ[\"MUSTER_DEVICE\"]) before the model is made. NCCL "
       "has taken another GPU for this rank than its tensors are on.",
       kNativeDeviceHint},
      {{"does not match the world size", "does not match the number of tasks",
        "does not match the `WORLD_SIZE`"},
       Reason::WorldMismatch,
       "Lightning's `devices` must be the job's `ranksPerNode`, and `num_nodes` its `nodes`."},
      {{"environment variable RANK expected"},
       Reason::WorldMismatch,
       "Under `launch: node` the command must start the ranks itself. Leave `launch` out, and "
       "muster does."},
      {{"EADDRINUSE", "server socket has failed to listen"},
       std::nullopt,
       "Leave MASTER_PORT as muster sets it, which is reserved. Another program has that port."},
      {{"DDP expects same model across all ranks", "appears not to match sizes of the same param"},
       Reason::ReplicasDiffer,
       "Build the same model on every rank. Does each draw its own hyperparameters?"},
      {{"Collective mismatch: "},
       Reason::CollectiveMismatch,
       "Make the same calls on every rank, in the same order and on tensors of the same size."},
      {{"Expected to have finished reduction"},
       Reason::RankFailed,
       "Give DDP find_unused_parameters=True, or use every parameter in the loss. Some got no "
       "gradient in the step before."}};
  return errors;
}

bool name_memory_kill(const AttemptSnapshot& snapshot, const ProcessReport& process,
                      const std::string& error, Verdict& verdict) {
  const bool was_killed = process.signal == SIGKILL || process.exit_code == 128 + SIGKILL ||
                          process.exit_code == kUnseenExit ||
                          contains_any(error, {"signal: Killed", "SIGKILL", "exited unexpectedly"});
  if (!was_killed || process.memory_kill.empty()) return false;
  verdict.reason = Reason::OutOfMemory;
  verdict.message += formatted(" It ran out of memory: {}.", process.memory_kill);
  verdict.hint = formatted("Raise `memoryPerRank`, or lower {}. What is in /dev/shm counts too.",
                           memory_settings(snapshot));
  return true;
}

bool name_full_shm(const ProcessReport& process, const std::string& error, Verdict& verdict) {
  const bool is_bus_error = process.signal == SIGBUS || process.exit_code == 128 + SIGBUS;
  const bool has_no_space =
      contains(error, "No space left on device") &&
      (process.shm_full || contains_any(error, {"/torch_", "shm", "shared memory"}));
  if (!(is_bus_error && process.shm_full) && !has_no_space &&
      !contains_any(error, {"out of shared memory", "insufficient shared memory"})) {
    return false;
  }
  verdict.reason = Reason::OutOfMemory;
  verdict.message += " /dev/shm was full" +
                     (process.shm_use.empty() ? "." : ", and now has " + process.shm_use + ".");
  verdict.hint =
      "DataLoader workers pass batches through it. Lower num_workers or prefetch_factor, or make "
      "it larger (docker's --shm-size).";
  return true;
}

std::string devices_of(const RankView& view) {
  if (view.probe == nullptr || !view.probe->raised) return {};
  const Raised& raised = *view.probe->raised;
  return formatted(" {}CUDA_VISIBLE_DEVICES was {}.",
                   raised.device.empty() ? "Its " : "It asked for " + raised.device + ", and its ",
                   raised.visible);
}

// PyTorch puts it below the first line of its exception.
std::string last_error_of_nccl(const std::string& text) {
  for (const std::string_view label : {"NCCL Last Error:", "Last error:\n"}) {
    const auto at = text.rfind(label);
    if (at == std::string::npos) continue;
    std::string line = text.substr(at + label.size());
    line = line.substr(0, line.find('\n'));
    if (line.starts_with("[rank")) line.erase(0, line.find(' '));
    return shorten(printable(trim(line)), 300);
  }
  return {};
}

}  // namespace

void name_known_error(const AttemptSnapshot& snapshot, const ProcessReport& process,
                      Verdict& verdict) {
  if (name_hardware_fault(snapshot, process, verdict)) return;
  const RankView& view = snapshot.ranks[process.rank];
  std::string error = fatal_error(process);
  if (view.probe != nullptr && view.probe->raised && view.probe->raised->fatal) {
    const Raised& raised = *view.probe->raised;
    error += "\n" + raised.text;
    if (!raised.then.empty() && !process.exception.empty())
      verdict.message += " " + sentence("Handling that raised " +
                                        shorten(printable(split(raised.then, '\n').at(0)), 200));
  }
  if (contains(fatal_exception(process).value_or(""), "NCCL")) {
    const std::string cause = last_error_of_nccl(join(process.last_output, "\n") + "\n" + error);
    error += "\nNCCL Last Error: " + cause;
    if (!cause.empty()) verdict.message += formatted(" NCCL's last error was \"{}\".", cause);
  }
  if (name_memory_kill(snapshot, process, error, verdict) || name_full_shm(process, error, verdict))
    return;
  for (const KnownError& known : known_errors()) {
    if (!contains_any(error, known.signs)) continue;
    verdict.reason = known.reason.value_or(verdict.reason);
    const bool is_native = view.probe != nullptr && view.probe->native;
    if (known.reason == Reason::BadDevice && !is_native) verdict.message += devices_of(view);
    verdict.hint = is_native && known.native_hint != nullptr ? known.native_hint : known.hint;
    return;
  }
}

}  // namespace muster

#include "worker/devices/nvidia_health.h"

#include <algorithm>
#include <set>

#include "common/doc/codec.h"
#include "worker/devices/check_scripts.h"
#include "worker/devices/gpu_tool.h"
#include "worker/devices/gpus.h"

namespace muster {
namespace {

// NVML's return codes, which are nvidia-smi's exit codes too.
constexpr int kDriverNotLoaded = 9, kGpuIsLost = 15, kResetRequired = 16, kVersionMismatch = 18,
              kUnknownError = 999;
// Its recovery actions. The others leave the GPU in use.
constexpr int kNoRecovery = 0, kRecoverByReset = 1, kRecoverByReboot = 2;

// As nvml.py prints it.
struct NvidiaGpu {
  int index = 0;
  std::string uuid = {};
  std::string name = {};
  int error = 0;
  std::int64_t ecc_errors = 0;  // uncorrectable, since the driver was loaded
  bool repair_pending = false;  // of its memory, at the next reset
  bool repair_failed = false;
  std::optional<int> recovery = {};  // from driver 570 on

  [[nodiscard]] bool is_named(const std::string& id) const {
    return Gpu{std::to_string(index), uuid}.is_named(id);
  }
  static Type describe();
};

struct NvidiaSurvey {
  std::vector<NvidiaGpu> gpus = {};
  std::string driver_error = {};
};

MUSTER_RECORD(NvidiaGpu, index, uuid, name, error, ecc_errors, repair_pending, repair_failed,
              recovery);

std::string fatal_state(const NvidiaGpu& gpu) {
  if (gpu.error == kGpuIsLost) return "has fallen off the bus";
  if (gpu.error == kUnknownError) return "does not answer its driver";
  if (gpu.recovery == kRecoverByReboot) return "needs its machine to be rebooted";
  if (gpu.repair_failed) return "has bad memory that could not be remapped";
  // A newer driver says whether it has got over them.
  if (gpu.ecc_errors > 0 && (gpu.repair_pending || gpu.recovery != kNoRecovery))
    return formatted("has had {} since its driver was loaded",
                     counted(gpu.ecc_errors, "uncorrectable ECC error"));
  if (gpu.error == kResetRequired || gpu.recovery == kRecoverByReset) return "needs a reset";
  return {};
}

// A static program cannot load a library, so Python does.
std::optional<NvidiaSurvey> ask_nvml(const Environment& environment) {
  const std::string python = python_in_path(environment);
  if (python.empty()) return std::nullopt;
  const Captured answer = run_gpu_tool(environment, {python, "-I", "-S", "-c", nvml_script()});
  if (!answer.status.ok()) return std::nullopt;
  try {
    return NvidiaSurvey{from_json<std::vector<NvidiaGpu>>(answer.output)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

// A driver refuses the whole query for one field that it does not know.
constexpr const char* kFieldsOfAnyDriver =
    "index,uuid,name,pstate,ecc.errors.uncorrected.volatile.total";
constexpr const char* kFieldsOfNewDrivers =
    ",remapped_rows.pending,remapped_rows.failure,gpu_recovery_action";

Captured query_gpus(const Environment& environment, const std::string& fields,
                    const std::string& only = {}) {
  Strings command{"nvidia-smi", "--query-gpu=" + fields, "--format=csv,noheader"};
  if (!only.empty()) command.insert(command.end(), {"-i", only});
  return run_gpu_tool(environment, command);
}

std::optional<int> read_recovery(const std::string& action) {
  if (action == "none") return kNoRecovery;
  if (contains(action, "reboot")) return kRecoverByReboot;
  if (action == "reset" || action == "gpu reset") return kRecoverByReset;
  return std::nullopt;
}

std::vector<NvidiaGpu> read_gpu_rows(const std::string& output) {
  std::vector<NvidiaGpu> gpus;
  for (const std::string& line : split(output, '\n')) {
    Strings cells = split(line, ',');
    if (cells.size() < 5) continue;
    cells.resize(8);
    for (std::string& cell : cells) cell = std::string(trim(cell));
    const auto index = parse_integer(cells[0]);
    if (!index) continue;
    const auto is_yes = [](const std::string& cell) { return cell == "Yes" || cell == "1"; };
    gpus.push_back({.index = static_cast<int>(*index),
                    .uuid = cells[1].starts_with("GPU-") ? cells[1] : "",
                    .name = cells[2].starts_with('[') ? "" : cells[2],
                    .error = contains(line, "GPU is lost")          ? kGpuIsLost
                             : contains(line, "GPU requires reset") ? kResetRequired
                                                                    : 0,
                    .ecc_errors = parse_integer(cells[4]).value_or(0),
                    .repair_pending = is_yes(cells[5]),
                    .repair_failed = is_yes(cells[6]),
                    .recovery = read_recovery(lowercase(cells[7]))});
  }
  return gpus;
}

// "Unable to determine the device handle for GPU6: 0000:C1:00.0: Unknown Error"
int loss_in(const Captured& answer) {
  const std::string text = answer.output + answer.errors;
  if (answer.status.code == kGpuIsLost || contains(text, "GPU is lost")) return kGpuIsLost;
  return contains(text, "device handle") && contains(text, "Unknown Error") ? kUnknownError : 0;
}

NvidiaSurvey ask_nvidia_smi(const Environment& environment, const Strings& ids) {
  Captured answer = query_gpus(environment, std::string(kFieldsOfAnyDriver) + kFieldsOfNewDrivers);
  if (answer.status.code == kDriverNotLoaded || answer.status.code == kVersionMismatch)
    return {.driver_error = describe_failure("nvidia-smi", answer)};
  if (read_gpu_rows(answer.output).empty()) answer = query_gpus(environment, kFieldsOfAnyDriver);
  NvidiaSurvey survey{read_gpu_rows(answer.output)};
  if (loss_in(answer) == 0) return survey;
  // The lost one may be another job's, and may have kept the rest from being listed.
  for (const std::string& id : ids) {
    const auto is_it = [&](const NvidiaGpu& gpu) { return gpu.is_named(id); };
    if (id.starts_with("MIG-") || std::ranges::any_of(survey.gpus, is_it)) continue;
    const Captured alone = query_gpus(environment, kFieldsOfAnyDriver, id);
    const auto rows = read_gpu_rows(alone.output);
    const auto index = parse_integer(id);
    const auto row = std::ranges::find_if(rows, is_it);
    survey.gpus.push_back(row != rows.end()
                              ? *row
                              : NvidiaGpu{.index = static_cast<int>(index.value_or(-1)),
                                          .uuid = index ? "" : id,
                                          .error = loss_in(alone)});
  }
  return survey;
}

// Unless it is told otherwise, CUDA numbers the fastest GPU first.
bool numbers_are_unsure(const Environment& environment, const std::vector<NvidiaGpu>& gpus,
                        const Strings& ids) {
  std::set<std::string> models;
  for (const NvidiaGpu& gpu : gpus) models.insert(gpu.name);
  models.erase("");
  return models.size() > 1 && ids.size() < gpus.size() &&
         lookup(environment, "CUDA_DEVICE_ORDER") != "PCI_BUS_ID";
}

}  // namespace

GpuHealth check_nvidia_gpus(const Environment& environment, const Strings& ids) {
  auto survey = ask_nvml(environment);
  if (!survey) survey = ask_nvidia_smi(environment, ids);
  const auto& [gpus, driver_error] = *survey;
  GpuHealth health{.has_answered = !gpus.empty(), .driver_error = driver_error};
  const bool is_unsure = numbers_are_unsure(environment, gpus, ids);
  for (const std::string& id : ids) {
    if (is_unsure && parse_integer(id)) continue;
    auto gpu = std::ranges::find_if(gpus, [&](const NvidiaGpu& it) { return it.is_named(id); });
    // One that is lost does not give its UUID.
    if (gpu == gpus.end() && id.starts_with("GPU-"))
      gpu = std::ranges::find_if(gpus, [](const NvidiaGpu& it) { return it.uuid.empty(); });
    const std::string state = gpu == gpus.end() ? "" : fatal_state(*gpu);
    if (state.empty()) continue;
    const bool adds_uuid = !gpu->uuid.empty() && parse_integer(id);
    health.faults.push_back(
        formatted("GPU {}{} {}", id, adds_uuid ? " (" + gpu->uuid + ")" : "", state));
  }
  return health;
}

}  // namespace muster

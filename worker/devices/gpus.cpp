#include "worker/devices/gpus.h"

#include <algorithm>
#include <fstream>

#include "common/error.h"
#include "common/os/process.h"

namespace muster {
namespace {

// A driver that is waking up takes seconds, and a wedged one never answers.
constexpr Duration kPatience = 30s;
constexpr std::string_view kNvidiaVendor = "0x10de";
constexpr std::string_view kDisplayClass = "0x03";

std::string ask_nvidia_smi(const Environment& environment, Strings arguments) {
  arguments.insert(arguments.begin(), "nvidia-smi");
  const Captured answer = capture({.command = arguments, .environment = environment}, kPatience);
  if (answer.status.ok()) return answer.output;
  throw Error(ErrorKind::Unavailable,
              formatted("nvidia-smi {}: {}", answer.status.describe(),
                        shorten(printable(trim(answer.output + answer.errors)), 200)));
}

GpuPool listed_gpus(const Environment& environment) {
  try {
    auto gpus = parse_gpu_listing(ask_nvidia_smi(environment, {"-L"}));
    return {std::move(gpus), false, "as nvidia-smi lists them"};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound) return {{}, false, error.what(), error.what()};
    const std::string sign = sign_of_gpu();
    return {{}, false, error.what(), sign.empty() ? "" : sign + ", and nvidia-smi is not in PATH"};
  }
}

// As CUDA reads it: an entry that names no device ends the list.
std::vector<Gpu> parse_variable(std::string_view variable) {
  std::vector<Gpu> gpus;
  for (const auto& entry : split(variable, ',')) {
    const std::string id(trim(entry));
    if (parse_integer(id).value_or(-1) < 0 && !id.starts_with("GPU-") && !id.starts_with("MIG-")) {
      break;
    }
    gpus.push_back({id, id});
  }
  return gpus;
}

}  // namespace

Strings GpuPool::ids() const {
  Strings names;
  for (const auto& gpu : gpus) names.push_back(gpu.id);
  return names;
}

std::vector<Gpu> parse_gpu_listing(std::string_view listing) {
  constexpr std::string_view kLabel = "(UUID: ";
  std::vector<Gpu> gpus;
  for (const auto& line : split(listing, '\n')) {
    const auto label = line.rfind(kLabel);
    const auto start = label == std::string::npos ? line.size() : label + kLabel.size();
    const std::string uuid = line.substr(start, line.find(')', start) - start);
    if (line.starts_with("GPU ")) {
      const std::string index = line.substr(4, line.find(':') - 4);
      gpus.push_back({index, uuid.empty() ? index : uuid});
    } else if (uuid.starts_with("MIG-")) {
      if (!gpus.empty() && !gpus.back().id.starts_with("MIG-")) gpus.pop_back();
      gpus.push_back({uuid, uuid});
    }
  }
  return gpus;
}

GpuPool find_gpus(const Environment& environment, Identify identify) {
  const auto variable = lookup(environment, "CUDA_VISIBLE_DEVICES");
  if (!variable) return listed_gpus(environment);
  GpuPool pool{{}, true, "from CUDA_VISIBLE_DEVICES=" + shorten(printable(*variable), 200)};
  const auto known = identify == Identify::Yes ? listed_gpus(environment).gpus : std::vector<Gpu>{};
  for (Gpu gpu : parse_variable(*variable)) {
    for (const auto& candidate : known) {
      const bool abbreviates = gpu.id.starts_with("GPU-") && candidate.uuid.starts_with(gpu.id);
      if (candidate.id == gpu.id || abbreviates) gpu.uuid = candidate.uuid;
    }
    const auto same = [&](const Gpu& earlier) { return earlier.uuid == gpu.uuid; };
    if (std::none_of(pool.gpus.begin(), pool.gpus.end(), same)) pool.gpus.push_back(gpu);
  }
  return pool;
}

std::string sign_of_gpu(const fs::path& root) {
  if (path_exists(root / "dev/nvidiactl")) return "there is a /dev/nvidiactl";
  // One with a driver bound to it, and no device file here, is another container's.
  std::error_code ignored;
  for (const fs::path& device : fs::directory_iterator(root / "sys/bus/pci/devices", ignored)) {
    std::string vendor, kind;
    std::ifstream(device / "vendor") >> vendor;
    if (vendor != kNvidiaVendor || path_exists(device / "driver")) continue;
    std::ifstream(device / "class") >> kind;
    if (kind.starts_with(kDisplayClass))
      return formatted("the GPU at {} has no driver", device.filename().string());
  }
  return {};
}

bool has_accelerator_files() {
  return std::ranges::any_of(
      Strings{"nvidiactl", "kfd", "dri", "dxg", "accel", "accel0", "neuron0", "davinci0"},
      [](const std::string& name) { return path_exists("/dev/" + name); });
}

std::map<std::string, Strings> gpu_users(const Environment& environment) {
  std::string listing;
  try {
    listing = ask_nvidia_smi(
        environment, {"--query-compute-apps=gpu_uuid,pid,process_name", "--format=csv,noheader"});
  } catch (const Error&) {
    return {};  // This only orders a choice, so not knowing is no reason to stop.
  }
  std::map<std::string, Strings> users;
  for (const auto& line : split(listing, '\n')) {
    const Strings fields = split(line, ',');
    if (fields.size() < 3) continue;
    users[std::string(trim(fields[0]))].push_back(
        formatted("{} (pid {})", printable(trim(fields[2])), trim(fields[1])));
  }
  return users;
}

}  // namespace muster

#include "worker/devices/gpus.h"

#include <algorithm>
#include <fstream>

#include "common/error.h"
#include "worker/devices/amd_smi.h"
#include "worker/devices/gpu_tool.h"

namespace muster {
namespace {

constexpr const char* kCudaVariable = "CUDA_VISIBLE_DEVICES";
constexpr const char* kRocrVariable = "ROCR_VISIBLE_DEVICES";
constexpr const char* kHipVariable = "HIP_VISIBLE_DEVICES";
constexpr std::string_view kNvidiaVendor = "0x10de";
constexpr std::string_view kDisplayClass = "0x03";

GpuPool listed_gpus(const Environment& environment, GpuMaker maker) {
  const bool is_amd = maker == GpuMaker::Amd;
  try {
    if (is_amd) return {list_amd_gpus(environment), false, "as amd-smi lists them", "", maker};
    auto gpus = parse_gpu_listing(ask_gpu_tool(environment, {"nvidia-smi", "-L"}));
    return {std::move(gpus), false, "as nvidia-smi lists them"};
  } catch (const Error& error) {
    if (is_amd || error.kind() != ErrorKind::NotFound)
      return {{}, false, error.what(), error.what(), maker};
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

// Each chooses among the GPUs that the one before it leaves.
Strings variables_in_force(const Environment& environment, GpuMaker maker) {
  Strings names{kCudaVariable};
  if (maker == GpuMaker::Amd) {
    names = {kRocrVariable, environment.contains(kHipVariable) ? kHipVariable : kCudaVariable};
    // Whoever set them alike, as Slurm does, meant those GPUs.
    if (lookup(environment, names[0]) == lookup(environment, names[1])) names.pop_back();
  }
  std::erase_if(names, [&](const std::string& name) { return !environment.contains(name); });
  return names;
}

std::vector<Gpu> choose_among(const std::vector<Gpu>& gpus, const std::vector<Gpu>& entries) {
  std::vector<Gpu> chosen;
  for (const Gpu& entry : entries) {
    const auto place = parse_integer(entry.id);
    if (place && *place >= std::ssize(gpus)) break;
    chosen.push_back(place ? gpus[*place] : entry);
  }
  return chosen;
}

}  // namespace

bool Gpu::is_named(const std::string& name) const {
  return name == id || (name.starts_with("GPU-") && lowercase(uuid).starts_with(lowercase(name)));
}

void GpuPool::fix_numbering(Environment& environment) const {
  // CUDA numbers GPUs as nvidia-smi does only when it is told to.
  if (maker == GpuMaker::Nvidia && !from_variable) environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
}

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

GpuMaker gpu_maker(const Environment& environment, const fs::path& root) {
  // Many a machine with NVIDIA's GPUs has AMD's graphics in its CPU.
  if (path_exists(root / "dev/nvidiactl") || path_exists(root / "proc/driver/nvidia"))
    return GpuMaker::Nvidia;
  const bool has_driver = path_exists(root / "dev/kfd");
  if (!has_driver && is_in_path(environment, "nvidia-smi")) return GpuMaker::Nvidia;
  const auto rocr = lookup(environment, kRocrVariable);
  // By default Slurm sets both variables alike, for GPUs of any make.
  const bool is_named = environment.contains(kHipVariable) ||
                        (rocr && (has_driver || rocr != lookup(environment, kCudaVariable)));
  const bool has_tool =
      has_driver ? !find_amd_smi(environment, root).empty() : is_in_path(environment, "amd-smi");
  return is_named || has_tool ? GpuMaker::Amd : GpuMaker::Nvidia;
}

GpuPool find_gpus(const Environment& environment, Identify identify) {
  const GpuMaker maker = gpu_maker(environment);
  const Strings names = variables_in_force(environment, maker);
  if (names.empty()) return listed_gpus(environment, maker);
  Strings settings;
  std::vector<Gpu> chosen;
  for (const std::string& name : names) {
    const std::vector<Gpu> entries = parse_variable(environment.at(name));
    chosen = settings.empty() ? entries : choose_among(chosen, entries);
    settings.push_back(name + "=" + shorten(printable(environment.at(name)), 200));
  }
  GpuPool pool{{}, true, "from " + join(settings, " and "), "", maker};
  const auto known =
      identify == Identify::Yes ? listed_gpus(environment, maker).gpus : std::vector<Gpu>{};
  for (Gpu& gpu : chosen) {
    for (const auto& candidate : known) {
      if (candidate.is_named(gpu.id)) gpu.uuid = candidate.uuid;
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
    if (gpu_maker(environment) == GpuMaker::Amd) return amd_gpu_users(environment);
    listing = ask_gpu_tool(
        environment,
        {"nvidia-smi", "--query-compute-apps=gpu_uuid,pid,process_name", "--format=csv,noheader"});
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

#include "worker/devices/amd_smi.h"

#include <fcntl.h>

#include <algorithm>
#include <future>

#include "common/doc/json.h"
#include "common/error.h"
#include "worker/devices/gpu_tool.h"

namespace muster {
namespace {

struct AmdGpu {
  Gpu gpu;
  std::string number;  // amd-smi's own
  std::string bus;
  std::int64_t kfd_node = 0;
};

// One entry for each GPU. ROCm 7 wraps some lists in a map.
std::vector<Value> ask_amd_smi(const Environment& environment, Strings arguments) {
  const std::string program = find_amd_smi(environment);
  arguments.insert(arguments.begin(), program.empty() ? "amd-smi" : program);
  arguments.emplace_back("--json");
  const std::string text = ask_gpu_tool(environment, arguments);
  // A warning may come first, as for a user who is not in the `render` group.
  std::size_t start = 0;
  while (start < text.size() && text[start] != '[' && text[start] != '{')
    start = std::min(text.find('\n', start), text.size() - 1) + 1;
  const Value answer = parse_json(text.substr(start));
  return answer.is(Value::Kind::Map) ? answer.get("gpu_data").items : answer.items;
}

std::optional<std::string> kfd_property(const std::string& properties, const std::string& name) {
  for (const std::string& line : split(properties, '\n')) {
    if (line.starts_with(name + " ")) return line.substr(name.size() + 1);
  }
  return std::nullopt;
}

// ROCr takes the GPUs in the kernel driver's order, and skips those that a cgroup or a container
// keeps from it. amd-smi goes by PCI address, and may list them all.
std::vector<AmdGpu> usable_amd_gpus(const Environment& environment, const fs::path& root) {
  std::vector<AmdGpu> gpus;
  for (const Value& entry : ask_amd_smi(environment, {"list"})) {
    const std::string &number = entry.get("gpu").text, &node = entry.get("node_id").text;
    std::string uuid = entry.get("uuid").text;
    if (const fs::path file = root / "sys/class/kfd/kfd/topology/nodes" / node / "properties";
        path_exists(file)) {
      const std::string properties = read_or_empty(file);
      const fs::path device =
          root / ("dev/dri/renderD" + kfd_property(properties, "drm_render_minor").value_or(""));
      if (!Fd(open(device.c_str(), O_RDWR | O_CLOEXEC))) continue;
      const std::string unique = kfd_property(properties, "unique_id").value_or("0");
      if (unique != "0") uuid = formatted("GPU-{:016x}", std::strtoull(unique.c_str(), {}, 10));
    }
    const std::string& bus = entry.get("bdf").text;
    if (uuid.empty() || uuid == "N/A") uuid = bus.empty() ? number : bus;
    // The partitions of a GPU may all have its UUID.
    if (const auto part = parse_integer(entry.get("partition_id").text).value_or(0); part > 0)
      uuid += formatted("/{}", part);
    gpus.push_back({{"", uuid}, number, bus, parse_integer(node).value_or(0)});
  }
  std::ranges::stable_sort(gpus, {}, &AmdGpu::kfd_node);
  for (std::size_t i = 0; i < gpus.size(); ++i) gpus[i].gpu.id = std::to_string(i);
  return gpus;
}

// Each of its entries, with the GPU that it is about. amd-smi is slow, so both are asked at once.
std::vector<std::pair<AmdGpu, Value>> ask_about_each(const Environment& environment,
                                                     const Strings& arguments) {
  auto listed = std::async(std::launch::async, [&] { return usable_amd_gpus(environment, "/"); });
  const std::vector<Value> entries = ask_amd_smi(environment, arguments);
  std::vector<std::pair<AmdGpu, Value>> answers;
  for (const AmdGpu& gpu : listed.get()) {
    for (const Value& entry : entries) {
      if (entry.get("gpu").text == gpu.number) answers.emplace_back(gpu, entry);
    }
  }
  return answers;
}

}  // namespace

std::string find_amd_smi(const Environment& environment, const fs::path& root) {
  if (is_in_path(environment, "amd-smi")) return "amd-smi";
  const fs::path installed = root / "opt/rocm/bin/amd-smi";
  return path_exists(installed) ? installed.string() : "";
}

std::vector<Gpu> list_amd_gpus(const Environment& environment, const fs::path& root) {
  std::vector<Gpu> gpus;
  for (const AmdGpu& it : usable_amd_gpus(environment, root)) gpus.push_back(it.gpu);
  return gpus;
}

std::map<std::string, Strings> amd_gpu_users(const Environment& environment) {
  std::map<std::string, Strings> users;
  for (const auto& [it, entry] : ask_about_each(environment, {"process"})) {
    for (const Value& process : entry.get("process_list").items) {
      const Value& about = process.get("process_info");
      if (!about.is(Value::Kind::Map)) continue;  // "No running processes detected"
      users[it.gpu.uuid].push_back(
          formatted("{} (pid {})", printable(about.get("name").text), about.get("pid").text));
    }
  }
  return users;
}

// AMD's own operator for Kubernetes takes a GPU out of use at its first such error.
GpuHealth check_amd_gpus(const Environment& environment, const Strings& ids) {
  GpuHealth health;
  for (const auto& [it, entry] : ask_about_each(environment, {"metric", "--ecc"})) {
    health.has_answered = true;
    const auto errors =
        parse_integer(entry.get("ecc").get("total_uncorrectable_count").text).value_or(0);
    for (const std::string& id : ids) {
      if (errors <= 0 || !it.gpu.is_named(id)) continue;
      health.faults.push_back(formatted("GPU {} ({}) has had {}", id, it.bus,
                                        counted(errors, "uncorrectable ECC error")));
    }
  }
  return health;
}

}  // namespace muster

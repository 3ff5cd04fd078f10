#include "common/os/cpus.h"

#include <sched.h>

#include <algorithm>
#include <tuple>

#include "common/os/files.h"
#include "common/text/text.h"

namespace muster {

std::vector<int> allowed_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return {};
  const auto topology = [](int cpu, const char* file) {
    const auto text = read_file(formatted("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, file));
    return parse_integer(trim(text.value_or(""))).value_or(0);
  };
  std::vector<std::tuple<std::int64_t, std::int64_t, int>> placed;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) {
      placed.emplace_back(topology(cpu, "physical_package_id"), topology(cpu, "core_id"), cpu);
    }
  }
  std::sort(placed.begin(), placed.end());
  std::vector<int> cpus;
  cpus.reserve(placed.size());
  for (const auto& [socket, core, cpu] : placed) cpus.push_back(cpu);
  return cpus;
}

std::vector<int> share_of(const std::vector<int>& cpus, int index, int parts) {
  if (cpus.empty()) return {};
  const auto first = std::ssize(cpus) * index / parts;
  const auto last = std::max(std::ssize(cpus) * (index + 1) / parts, first + 1);
  return {cpus.begin() + first, cpus.begin() + last};
}

}  // namespace muster

#include "collectives/host.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

namespace muster::runtime {
namespace {

// A container sees its own limit at the root. "max" and -1 mean none.
double read_cpu_quota() {
  double quota = 0, period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : 0;
}

}  // namespace

Host describe_this_host() {
  Host host{.cpu_quota = read_cpu_quota()};
  std::ifstream("/proc/sys/kernel/random/boot_id") >> host.machine;

  // Machines that were cloned while running have one boot id, but hardly one name.
  std::array<char, 256> name{};
  struct stat network {};
  if (gethostname(name.data(), name.size() - 1) == 0 && !host.machine.empty() &&
      stat("/proc/self/ns/net", &network) == 0) {
    host.node = host.machine + " " + name.data() + " " + std::to_string(network.st_ino) + " " +
                std::to_string(geteuid());
  }

  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return host;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) host.cpus.push_back(cpu);
  }
  return host;
}

Crowding crowding_of(const Host& own, std::span<const Host> all) {
  // Only those that may run where this one may are rivals; a scheduler often gives each its own.
  const std::set<int> own_cpus(own.cpus.begin(), own.cpus.end());
  std::set<int> cpus;
  int rivals = 0, rival_threads = 0, neighbours = 0, neighbour_threads = 0;
  for (const Host& other : all) {
    if (other.machine != own.machine) continue;
    if (other.node == own.node) {
      ++neighbours;
      neighbour_threads += other.threads;
    }
    if (std::ranges::none_of(other.cpus, [&](int cpu) { return own_cpus.contains(cpu); })) continue;
    cpus.insert(other.cpus.begin(), other.cpus.end());
    ++rivals;
    rival_threads += other.threads;
  }
  const auto fit = [&](int on_cpus, int in_quota) {
    return !cpus.empty() && on_cpus <= std::ssize(cpus) &&
           (own.cpu_quota == 0 || in_quota <= own.cpu_quota);
  };
  return {.core_for_each_rank = fit(rivals, neighbours),
          .core_to_spare_for_each = fit(rivals + rival_threads, neighbours + neighbour_threads)};
}

}  // namespace muster::runtime

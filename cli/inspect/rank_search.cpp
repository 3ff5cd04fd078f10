#include "cli/inspect/rank_search.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "common/os/files.h"
#include "common/os/process.h"
#include "common/sequences.h"
#include "worker/agent/py_spy.h"
#include "worker/agent/vitals.h"

namespace muster {
namespace {

constexpr std::size_t kLargestMapRead = 4 << 20;

// What a launcher has told a process. A wrapper and the Python in it have the same.
struct Role {
  std::optional<int> rank, local_rank, slurm_rank;

  [[nodiscard]] bool is_given() const { return rank || local_rank || slurm_rank; }
  bool operator==(const Role&) const = default;
};

std::optional<int> number_in(const Environment& environment, const std::string& name) {
  const auto number = parse_integer(lookup(environment, name).value_or(""));
  return number && *number >= 0 && *number < 1 << 24 ? std::optional(static_cast<int>(*number))
                                                     : std::nullopt;
}

Role role_of(pid_t pid) {
  const Environment environment = environment_of(pid);
  return {number_in(environment, "RANK"), number_in(environment, "LOCAL_RANK"),
          number_in(environment, "SLURM_PROCID")};
}

// One shell may have started the ranks of several jobs.
std::string world_of(pid_t pid) {
  const Environment environment = environment_of(pid);
  return lookup(environment, "MASTER_ADDR").value_or("") + ":" +
         lookup(environment, "MASTER_PORT").value_or("");
}

std::vector<pid_t> all_children_of(pid_t pid) {
  std::vector<pid_t> children;
  std::error_code gone;
  for (const auto& task : fs::directory_iterator(formatted("/proc/{}/task", pid), gone)) {
    for (const auto& word : split(read_or_empty(task.path() / "children"), ' ')) {
      const auto child = static_cast<pid_t>(parse_integer(word).value_or(0));
      if (child > 0 && child != getpid() && read_vital_signs(child).state != 'Z')
        children.push_back(child);
    }
  }
  return children;
}

bool is_python(pid_t pid) {
  std::error_code hidden;
  const std::string program = fs::read_symlink(formatted("/proc/{}/exe", pid), hidden).filename();
  return program.starts_with("python") ||
         contains(read_proc(pid, "maps", kLargestMapRead), "/libpython3");
}

std::optional<pid_t> first_python_in(pid_t pid) {
  if (is_python(pid)) return pid;
  for (const pid_t child : all_children_of(pid)) {
    if (const auto found = first_python_in(child)) return found;
  }
  return std::nullopt;
}

bool is_loader_worker(pid_t pid) { return trim(read_proc(pid, "comm")) == "pt_data_worker"; }

// The Pythons that were told another role than `launcher` was, and that start no ranks themselves.
std::vector<pid_t> ranks_below(pid_t launcher) {
  std::vector<pid_t> ranks;
  const Role own = role_of(launcher);
  for (const pid_t child : all_children_of(launcher)) {
    if (is_loader_worker(child)) continue;
    const Role role = role_of(child);
    const auto deeper = ranks_below(child);
    const auto python =
        deeper.empty() && role.is_given() && role != own ? first_python_in(child) : std::nullopt;
    append(ranks, python ? std::vector{*python} : deeper);
  }
  return ranks;
}

// mp.spawn sets no variable, and starts its ranks in order.
std::vector<pid_t> spawned_by(pid_t parent) {
  std::vector<pid_t> ranks = is_python(parent) ? all_children_of(parent) : std::vector<pid_t>{};
  std::erase_if(ranks, [](pid_t it) {
    return is_loader_worker(it) || !contains(read_proc(it, "cmdline"), "spawn_main");
  });
  return ranks;
}

FoundJob numbered_in_order(const std::vector<pid_t>& pids) {
  FoundJob job;
  for (const pid_t pid : pids) job.ranks.push_back({static_cast<int>(job.ranks.size()), pid});
  return job;
}

FoundJob numbered_by_variables(const std::vector<pid_t>& pids) {
  const Environment first = environment_of(pids.front());
  FoundJob job{.ranks = {}, .world_size = number_in(first, "WORLD_SIZE")};
  // Lightning's first process is rank 0, and tells the others only their local ranks.
  const pid_t parent = parent_of(pids.front());
  const bool is_parent_a_rank =
      !first.contains("TORCHELASTIC_RUN_ID") && is_python(parent) && has_imported_pytorch(parent) &&
      std::ranges::all_of(pids, [](pid_t it) { return role_of(it).local_rank > 0; });
  const int here = static_cast<int>(pids.size()) + (is_parent_a_rank ? 1 : 0);
  const int offset = number_in(first, "NODE_RANK").value_or(0) * here;
  if (is_parent_a_rank) job.ranks.push_back({offset, parent});
  std::set<int> taken;
  for (const pid_t pid : pids) {
    const Role role = role_of(pid);
    const int rank = role.rank && !is_parent_a_rank ? *role.rank
                     : role.local_rank              ? offset + *role.local_rank
                                                    : role.slurm_rank.value_or(0);
    if (taken.insert(rank).second) job.ranks.push_back({rank, pid});
  }
  if (!job.world_size && role_of(pids.front()).slurm_rank)
    job.world_size = number_in(first, "SLURM_NTASKS");
  job.is_on_one_node =
      number_in(first, "LOCAL_WORLD_SIZE").value_or(here) >= job.world_size.value_or(0);
  std::ranges::sort(job.ranks, {}, &FoundRank::rank);
  return job;
}

void require_visible(pid_t pid) {
  const char state = pid > 0 ? read_vital_signs(pid).state : '?';
  if (state == '?' || state == 'Z') {
    throw Error(
        ErrorKind::NotFound, formatted("no process {} is running on this machine", pid),
        "give the pid of the launcher or of a rank, as `ps` or `nvidia-smi` shows it there");
  }
  if (access(formatted("/proc/{}/environ", pid).c_str(), R_OK) != 0) {
    throw Error(ErrorKind::Forbidden, formatted("muster may not look at process {}", pid),
                why_ptrace_is_refused(is_of_our_user(pid), ""));
  }
}

}  // namespace

FoundJob find_job(pid_t pid) {
  require_visible(pid);
  if (const auto ranks = ranks_below(pid); !ranks.empty()) {
    const std::string world = world_of(ranks.front());
    if (!std::ranges::all_of(ranks, [&](pid_t it) { return world_of(it) == world; })) {
      throw Error(ErrorKind::Usage, formatted("several jobs run below process {}", pid),
                  "give the pid of one launcher, or of one rank");
    }
    return numbered_by_variables(ranks);
  }
  pid_t start = is_loader_worker(pid) ? parent_of(pid) : pid;
  const pid_t python = first_python_in(start).value_or(start);
  if (const auto ranks = spawned_by(python); !ranks.empty()) return numbered_in_order(ranks);
  if (const auto ranks = spawned_by(parent_of(start)); std::ranges::count(ranks, start) > 0)
    return numbered_in_order(ranks);
  if (const Role role = role_of(start); role.is_given()) {
    while (parent_of(start) > 0 && role_of(parent_of(start)) == role) start = parent_of(start);
    auto ranks = ranks_below(parent_of(start));
    std::erase_if(ranks, [world = world_of(pid)](pid_t it) { return world_of(it) != world; });
    if (!ranks.empty()) return numbered_by_variables(ranks);
  }
  if (is_python(python)) return numbered_in_order({python});
  throw Error(ErrorKind::Usage, formatted("process {} is no Python, and has started none", pid),
              "give the pid of torchrun, or of one of its ranks");
}

std::vector<pid_t> find_loader_workers(pid_t rank) {
  std::vector<pid_t> workers;
  for (const pid_t child : all_children_of(rank)) {
    const std::string command = read_proc(child, "cmdline");
    if (!is_python(child) || contains(command, "resource_tracker")) continue;
    const bool is_server = contains(command, "forkserver") && !is_loader_worker(child);
    append(workers, is_server ? all_children_of(child) : std::vector{child});
  }
  // Older PyTorch does not name them.
  if (std::ranges::any_of(workers, is_loader_worker))
    std::erase_if(workers, [](pid_t it) { return !is_loader_worker(it); });
  return workers;
}

}  // namespace muster

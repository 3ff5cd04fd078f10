#include "worker/leader/gpu_lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/error.h"

namespace muster {
namespace {

// Not under TMPDIR or MUSTER_HOME, which differ between the jobs that must agree on it.
constexpr const char* kDefaultFolder = "/tmp/muster-gpu-leases";
constexpr const char* kFolderFix =
    "set MUSTER_LEASE_DIR to a folder that all users of the GPUs can write";

constexpr int kParts = 1000;

// Like flock, such a lock belongs to the open file, and so is inherited.
struct flock lock_on(off_t start, off_t length) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
}

bool has_sharers(const Fd& file) {
  struct flock any = lock_on(0, kParts);
  return fcntl(file.get(), F_OFD_GETLK, &any) == 0 && any.l_type != F_UNLCK;
}

bool try_lock_parts(const Fd& file, int parts) {
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0) return false;
  for (int part = 0; part < kParts && parts > 0; ++part) {
    struct flock one = lock_on(part, 1);
    if (fcntl(file.get(), F_OFD_SETLK, &one) == 0) --parts;
  }
  return parts == 0;
}

std::string holder_of(const Fd& file) {
  std::string name;
  read_some(file.get(), name);
  return name.empty() ? "another job" : shorten(printable(name), 80);
}

std::string lease_name(const Gpu& gpu) { return "gpu-" + sha256(gpu.uuid).substr(0, 16); }

fs::path lease_folder(const Environment& environment) {
  return lookup(environment, "MUSTER_LEASE_DIR").value_or(kDefaultFolder);
}

Verdict warn_of_users(const Words& clashes) {
  return {.reason = Reason::BadDevice,
          .message = sentence("No idle GPU was free, so the job shares " + join(clashes, "; ")),
          .hint =
              "It may run slowly or out of memory. End those programs, or choose GPUs with "
              "CUDA_VISIBLE_DEVICES."};
}

}  // namespace

std::optional<std::string> lease_holder(const Gpu& gpu, const Environment& environment) {
  const Fd file(open((lease_folder(environment) / lease_name(gpu)).c_str(),
                     O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file || try_lock(file)) return std::nullopt;
  return holder_of(file);
}

GpuLessor::GpuLessor(std::string job_id, int count, Environment environment, double share)
    : job_id_(std::move(job_id)),
      count_(count),
      parts_(static_cast<int>(share * kParts + 1e-6)),
      environment_(std::move(environment)),
      pool_(find_gpus(environment_, Identify::Yes)),
      folder_path_(lease_folder(environment_)) {
  if (pool_.gpus.size() < count_) {
    throw Error(Fault::Usage,
                formatted("the job needs {}, and this machine has {} ({})", counted(count, "GPU"),
                          pool_.gpus.size(), pool_.origin),
                "ask for fewer");
  }
  const bool created = mkdir(folder_path_.c_str(), 0700) == 0;
  folder_ = Fd(open(folder_path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder_) {
    throw Error(Fault::System, system_error("open " + folder_path_.string()).what(), kFolderFix);
  }
  if (created) fchmod(folder_.get(), 01777);
}

// Other users can write in the folder, so nothing in it is trusted to be a plain file.
Fd GpuLessor::open_shared(const std::string& name) const {
  constexpr int kFlags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  Fd file(openat(folder_.get(), name.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  if (file) fchmod(file.get(), 0666);
  // Apart, because Linux refuses O_CREAT on another user's file in a sticky folder.
  if (!file) file = Fd(openat(folder_.get(), name.c_str(), kFlags));
  struct stat about {};
  if (fstat(file.get(), &about) != 0 || !S_ISREG(about.st_mode) || about.st_nlink != 1) {
    throw Error(Fault::System, "cannot use the lease file " + (folder_path_ / name).string(),
                kFolderFix);
  }
  return file;
}

std::optional<GpuLease> GpuLessor::lock_first_free(const std::vector<Gpu>& order) {
  // Taking turns keeps one job's look from being another's refusal. Safety does not depend on it.
  const Fd turn = open_shared("turn");
  for (int tries = 0; tries < 200 && !try_lock(turn); ++tries) sleep_for(5ms);

  GpuLease lease{.granted = {{}, pool_.from_variable, pool_.origin}, .locks = {}, .warning = {}};
  std::map<std::string, Words> held;
  const auto file_of = [&](const Gpu& gpu) { return open_shared(lease_name(gpu)); };
  joined_.clear();
  for (const Gpu& gpu : order) {
    if (parts_ < kParts && has_sharers(file_of(gpu))) joined_.insert(gpu.uuid);
  }
  // A GPU to itself is faster, even for a job that would fit beside another.
  std::vector<Gpu> spread = order;
  std::stable_partition(spread.begin(), spread.end(),
                        [&](const Gpu& gpu) { return !joined_.contains(gpu.uuid); });
  for (const Gpu& gpu : spread) {
    Fd file = file_of(gpu);
    if (parts_ < kParts ? !try_lock_parts(file, parts_) : !try_lock(file)) {
      held[holder_of(file)].push_back(gpu.id);
      continue;
    }
    if (ftruncate(file.get(), 0) == 0) write_all(file.get(), job_id_);
    lease.granted.gpus.push_back(gpu);
    lease.locks.push_back(std::move(file));
    if (lease.locks.size() == count_) return lease;
  }
  Words holders;
  for (const auto& [job, ids] : held) {
    holders.push_back(formatted("{} has GPU {}", job, join(ids, ", ")));
  }
  reason_ =
      formatted("Waiting for {}, with {} of {} free: {}.", counted(static_cast<int>(count_), "GPU"),
                lease.locks.size(), order.size(), join(holders, "; "));
  return std::nullopt;
}

std::optional<GpuLease> GpuLessor::try_lease() {
  // nvidia-smi is slow, so it is asked only once there is a choice to make.
  std::optional<GpuLease> lease = lock_first_free(pool_.gpus);
  if (!lease) return std::nullopt;
  const auto users = gpu_users(environment_);
  const auto is_idle = [&](const Gpu& gpu) {
    return !users.contains(gpu.uuid) || joined_.contains(gpu.uuid);
  };
  if (std::all_of(lease->granted.gpus.begin(), lease->granted.gpus.end(), is_idle)) return lease;

  lease.reset();
  std::vector<Gpu> order = pool_.gpus;
  std::stable_partition(order.begin(), order.end(), is_idle);
  lease = lock_first_free(order);
  if (!lease) return std::nullopt;
  Words clashes;
  for (const Gpu& gpu : lease->granted.gpus) {
    if (is_idle(gpu)) continue;
    clashes.push_back(formatted("GPU {} with {}", gpu.id, join(users.at(gpu.uuid), ", ")));
  }
  if (!clashes.empty()) lease->warning = warn_of_users(clashes);
  return lease;
}

}  // namespace muster

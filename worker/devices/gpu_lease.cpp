#include "worker/devices/gpu_lease.h"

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

bool try_lock_parts(const LockBoard& board, const Gpu& gpu, int parts) {
  if (parts == kParts) return board.try_lock(gpu.uuid, 0, kParts);
  for (int part = 0; part < kParts && parts > 0; ++part) {
    if (board.try_lock(gpu.uuid, part, part + 1)) --parts;
  }
  return parts == 0;
}

std::string holder_of(const Fd& file) {
  std::string name;
  if (file) read_some(file.get(), name);
  return name.empty() ? "another job" : shorten(printable(name), 80);
}

std::string lease_name(const Gpu& gpu) { return "gpu-" + sha256(gpu.uuid).substr(0, 16); }

fs::path lease_folder(const Environment& environment) {
  return lookup(environment, "MUSTER_LEASE_DIR").value_or(kDefaultFolder);
}

// Jobs that name different folders do not see each other here either.
std::optional<LockBoard> board_for(const fs::path& folder) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(folder / "turn", error);
  return LockBoard::of_machine(error ? folder : real.parent_path());
}

bool is_on_the_board(const Gpu& gpu, const fs::path& folder) {
  const auto board = board_for(folder);
  return board && board->find(gpu.uuid, 0, kParts);
}

Verdict warn_of_users(const Strings& clashes) {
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
  if (!is_on_the_board(gpu, lease_folder(environment)) && (!file || try_lock(file)))
    return std::nullopt;
  return holder_of(file);
}

GpuLessor::GpuLessor(std::string job_id, int count, Environment environment, double share,
                     Timestamp submitted)
    : job_id_(std::move(job_id)),
      count_(count),
      parts_(static_cast<int>(share * kParts + 1e-6)),
      environment_(std::move(environment)),
      pool_(find_gpus(environment_, Identify::Yes)),
      folder_(lease_folder(environment_)) {
  if (pool_.gpus.size() < count_) {
    throw Error(ErrorKind::Usage,
                formatted("the job needs {}, and this machine has {} ({})", counted(count, "GPU"),
                          pool_.gpus.size(), pool_.origin),
                "ask for fewer");
  }
  std::vector<LockBoard> boards;
  boards.emplace_back(open_shared("queue"), "");
  if (auto board = board_for(folder_)) boards.push_back(std::move(*board));
  queue_.emplace(std::move(boards), pool_.gpus, submitted, now());
}

// Other users can write in the folder, so nothing in it is trusted to be a plain file.
Fd GpuLessor::open_shared(const std::string& name) const {
  const bool created = mkdir(folder_.c_str(), 0700) == 0;
  const Fd folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder)
    throw Error(ErrorKind::System, system_error("open " + folder_.string()).what(), kFolderFix);
  if (created) fchmod(folder.get(), 01777);
  constexpr int kFlags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  Fd file(openat(folder.get(), name.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  if (file) fchmod(file.get(), 0666);
  // Apart, because Linux refuses O_CREAT on another user's file in a sticky folder.
  if (!file) file = Fd(openat(folder.get(), name.c_str(), kFlags));
  struct stat about {};
  if (fstat(file.get(), &about) != 0 || !S_ISREG(about.st_mode) || about.st_nlink != 1) {
    throw Error(ErrorKind::System, "cannot use the lease file " + (folder_ / name).string(),
                kFolderFix);
  }
  return file;
}

bool GpuLessor::try_claim(const Fd& file) const {
  if (parts_ < kParts ? !try_lock_parts(file, parts_) : !try_lock(file)) return false;
  if (ftruncate(file.get(), 0) == 0) write_all(file.get(), job_id_);
  return true;
}

bool GpuLessor::try_add(const Gpu& gpu, GpuLease& lease) const {
  auto board = board_for(folder_);
  if (board && !try_lock_parts(*board, gpu, parts_)) return false;
  Fd file = open_shared(lease_name(gpu));
  if (!try_claim(file)) return false;
  lease.granted.gpus.push_back(gpu);
  lease.files.push_back(std::move(file));
  if (board) lease.boards.push_back(board->release());
  return true;
}

void GpuLessor::mend(GpuLease& lease) const {
  for (std::size_t i = 0; i < lease.files.size(); ++i) {
    struct stat about {};
    if (fstat(lease.files[i].get(), &about) == 0 && about.st_nlink > 0) continue;
    try {
      Fd file = open_shared(lease_name(lease.granted.gpus[i]));
      if (try_claim(file)) lease.files[i] = std::move(file);
    } catch (const Error&) {
      // The board still holds the GPU.
    }
  }
}

std::optional<GpuLease> GpuLessor::lock_first_free(const std::vector<Gpu>& order) {
  // Taking turns keeps one job's look from being another's refusal. Safety does not depend on it.
  const Fd turn = open_shared("turn");
  for (int tries = 0; tries < 200 && !try_lock(turn); ++tries) sleep_for(5ms);

  GpuLease lease{.granted = {{}, pool_.from_variable, pool_.origin, "", pool_.maker}};
  std::map<std::string, Strings> held;
  Strings promised;
  const auto file_of = [&](const Gpu& gpu) { return open_shared(lease_name(gpu)); };
  joined_.clear();
  for (const Gpu& gpu : order) {
    if (parts_ < kParts && (is_on_the_board(gpu, folder_) || has_sharers(file_of(gpu))))
      joined_.insert(gpu.uuid);
  }
  // A GPU to itself is faster, even for a job that would fit beside another.
  std::vector<Gpu> spread = order;
  std::stable_partition(spread.begin(), spread.end(),
                        [&](const Gpu& gpu) { return !joined_.contains(gpu.uuid); });
  for (const Gpu& gpu : spread) {
    const bool is_promised = queue_->has_earlier_job(gpu, now());
    if (!is_promised && try_add(gpu, lease)) {
      if (lease.files.size() == count_) return lease;
    } else if (const auto holder = lease_holder(gpu, environment_)) {
      held[*holder].push_back(gpu.id);
    } else if (is_promised) {
      promised.push_back(gpu.id);
    }
  }
  Strings holders;
  for (const auto& [job, ids] : held) {
    holders.push_back(formatted("{} has GPU {}", job, join(ids, ", ")));
  }
  if (!promised.empty()) holders.push_back("an earlier job waits for GPU " + join(promised, ", "));
  reason_ =
      formatted("Waiting for {}, with {} of {} free: {}.", counted(static_cast<int>(count_), "GPU"),
                lease.files.size(), order.size(), join(holders, "; "));
  return std::nullopt;
}

std::optional<GpuLease> GpuLessor::try_lease() {
  queue_->show_life(now());
  std::optional<GpuLease> lease;
  try {
    lease = choose();
  } catch (const Error&) {
    lease = choose();  // The folder may have been deleted under the first try.
  }
  if (lease) queue_.reset();
  return lease;
}

std::optional<GpuLease> GpuLessor::choose() {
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
  Strings clashes;
  for (const Gpu& gpu : lease->granted.gpus) {
    if (is_idle(gpu)) continue;
    clashes.push_back(formatted("GPU {} with {}", gpu.id, join(users.at(gpu.uuid), ", ")));
  }
  if (!clashes.empty()) lease->warning = warn_of_users(clashes);
  return lease;
}

}  // namespace muster

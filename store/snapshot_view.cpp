#include "store/snapshot_view.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/crypto.h"
#include "common/os/process.h"
#include "jobspec/api/records.h"

namespace muster {
namespace {

struct View {
  int format = kFormat;
  std::string source = {};
  std::string target = {};

  static Type describe();
};
MUSTER_RECORD(View, format, source, target);

fs::path record_in(const fs::path& dir) { return dir / "view.json"; }

// An overlay would show an empty folder in place of each.
bool has_mounts_below(const std::string& folder) {
  const std::string shown = replace_all(replace_all(folder, "\\", "\\134"), " ", "\\040");
  return contains(read_file("/proc/self/mounts").value_or(""), " " + shown + "/");
}

std::string as_option(const std::string& path) {
  return replace_all(replace_all(replace_all(path, "\\", "\\\\"), ",", "\\,"), ":", "\\:");
}

// Its mount() makes only system calls, as the child of a process with threads must.
class Mounter {
 public:
  explicit Mounter(View view)
      : view_(std::move(view)),
        users_(formatted("{0} {0} 1", geteuid())),
        groups_(formatted("{0} {0} 1", getegid())) {
    if (has_mounts_below(view_.source)) return;
    const fs::path scratch = fs::path(view_.target).parent_path() / ".overlay" / random_name(10);
    make_directories(scratch);
    kernels_folder_ = scratch / "work";
    layers_ = formatted("lowerdir={},upperdir={},workdir={}", as_option(view_.source),
                        as_option(view_.target), as_option(scratch));
    users_layers_ = layers_ + ",userxattr";
  }

  [[nodiscard]] ViewKind mount() const {
    const bool is_privileged = unshare(CLONE_NEWNS) == 0;
    if ((!is_privileged && !enter_user_namespace()) ||
        ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0)
      return ViewKind::None;
    if (overlay(is_privileged ? layers_ : users_layers_)) return ViewKind::Overlay;
    return bind_read_only() ? ViewKind::ReadOnly : ViewKind::None;
  }

 private:
  [[nodiscard]] bool overlay(const std::string& layers) const {
    if (layers.empty()) return false;
    const bool is_mounted =
        ::mount("overlay", view_.target.c_str(), "overlay", 0, layers.c_str()) == 0;
    chmod(kernels_folder_.c_str(), 0700);  // Or its owner could not delete the job.
    return is_mounted;
  }

  static bool write_to(const char* path, std::string_view text) {
    const Fd file(open(path, O_WRONLY | O_CLOEXEC));
    return file && write_all(file.get(), text);
  }

  [[nodiscard]] bool enter_user_namespace() const {
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_to("/proc/self/setgroups", "deny") &&
           write_to("/proc/self/uid_map", users_) && write_to("/proc/self/gid_map", groups_);
  }

  [[nodiscard]] bool bind_read_only() const {
    const char *source = view_.source.c_str(), *target = view_.target.c_str();
    if (::mount(source, target, nullptr, MS_BIND | MS_REC, nullptr) != 0) return false;
#ifdef MOUNT_ATTR_RDONLY
    mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
    if (mount_setattr(AT_FDCWD, target, AT_RECURSIVE, &read_only, sizeof read_only) == 0)
      return true;
#endif
    // Before Linux 5.12 that takes a call for each mount, so those below are left out. A user may
    // not drop the flags that a mount has.
    struct statvfs about {};
    return umount2(target, MNT_DETACH) == 0 && statvfs(source, &about) == 0 &&
           ::mount(source, target, nullptr, MS_BIND, nullptr) == 0 &&
           ::mount(nullptr, target, nullptr,
                   MS_REMOUNT | MS_BIND | MS_RDONLY |
                       (about.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)),
                   nullptr) == 0;
  }

  View view_;
  std::string users_, groups_;
  std::string layers_, users_layers_, kernels_folder_;  // empty if no overlay is to be tried
};

}  // namespace

ViewKind set_up_view(const fs::path& dir, const fs::path& original) {
  const View view{.source = original, .target = view_in(dir)};
  const Mounter mounter(view);
  make_directories(view.target);
  const pid_t trial = fork();
  if (trial == 0) _exit(static_cast<int>(mounter.mount()));
  const auto kind = static_cast<ViewKind>(trial < 0 ? 0 : wait_for(trial).code);
  if (kind != ViewKind::None) write_record(record_in(dir), view);
  return kind;
}

void share_view(const fs::path& sweep_dir, const fs::path& job_dir) {
  if (const auto view = read_record<View>(record_in(sweep_dir)))
    write_record(record_in(job_dir), *view);
}

void enter_view(const fs::path& job_dir) {
  const auto view = read_record<View>(record_in(job_dir));
  if (!view || Mounter(*view).mount() != ViewKind::None) return;
  throw Error(ErrorKind::System, system_error(formatted("mount a view of {}", view->source)).what(),
              "move its large ignored folders elsewhere and link to them, or raise `copyLimit`");
}

}  // namespace muster

#include "backends/kubernetes/pod_user.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/os/environment.h"

namespace muster {
namespace {

// getpwuid would load the image's own modules into a static program.
bool is_in_passwd(uid_t user) {
  return std::ranges::any_of(split(read_or_empty("/etc/passwd"), '\n'), [&](const auto& line) {
    const Strings fields = split(line, ':');
    return fields.size() > 2 && fields[2] == std::to_string(user);
  });
}

bool can_write_in(const fs::path& folder) { return access(folder.c_str(), W_OK | X_OK) == 0; }

// What the image or a volume has put in the old one, such as packages and keys, is still found.
void move_home(const fs::path& old, const fs::path& home) {
  make_directories(home);
  setenv("HOME", home.c_str(), 1);
  if (old == "/" || access(old.c_str(), R_OK | X_OK) != 0) return;
  std::error_code left_out;
  for (const auto& name : list_directory(old))
    fs::create_symlink(old / name, home / name, left_out);
}

}  // namespace

void settle_in_as_any_user(const fs::path& scratch) {
  // Python's getpass.getuser(), which PyTorch calls, looks here before it asks passwd.
  if (!is_in_passwd(getuid())) setenv("USER", "muster", 0);
  if (const fs::path home = setting("HOME").value_or("/"); !can_write_in(home))
    move_home(home, scratch / "home");
  if (!can_write_in(setting("TMPDIR").value_or("/tmp"))) {
    make_directories(scratch / "tmp");
    setenv("TMPDIR", (scratch / "tmp").c_str(), 1);
  }
}

}  // namespace muster

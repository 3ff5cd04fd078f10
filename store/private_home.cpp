#include "store/private_home.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "common/command_line.h"
#include "common/crypto.h"
#include "store/job_directory.h"

namespace muster {
namespace {

// Nothing if it does not exist.
std::optional<struct stat> about_own(const fs::path& path) {
  struct stat about {};
  if (stat(path.c_str(), &about) != 0) return std::nullopt;
  if (about.st_uid == geteuid()) return about;
  throw Error(ErrorKind::Usage,
              formatted("{} belongs to user {}, who could run commands as you through it",
                        path.string(), about.st_uid),
              "run muster as that user, or set MUSTER_HOME to a folder of your own");
}

// Systems that give each user a group of their own often have a umask that lets it write.
bool is_own_group(gid_t id) {
  std::array<char, 16384> user_text{}, group_text{};
  passwd user{}, *found_user = nullptr;
  group members{}, *found_group = nullptr;
  getpwuid_r(geteuid(), &user, user_text.data(), user_text.size(), &found_user);
  getgrgid_r(id, &members, group_text.data(), group_text.size(), &found_group);
  if (found_user == nullptr || found_group == nullptr) return false;
  const std::string_view name = user.pw_name;
  for (char** member = members.gr_mem; *member != nullptr; ++member) {
    if (name != *member) return false;
  }
  return name == members.gr_name;
}

// Returns whether it was open.
bool close_to_others(const fs::path& path) {
  const auto about = about_own(path);
  return about && (about->st_mode & 077) != 0 && chmod(path.c_str(), about->st_mode & 07700) == 0;
}

}  // namespace

void check_private(const fs::path& home) {
  const auto about = about_own(home);
  if (!about || !S_ISDIR(about->st_mode)) return;
  if ((about->st_mode & S_IWOTH) != 0 ||
      ((about->st_mode & S_IWGRP) != 0 && !is_own_group(about->st_gid))) {
    throw Error(ErrorKind::Usage,
                formatted("other users can write {}, and so run commands as you", home.string()),
                formatted("run `chmod go-w {}`, or set MUSTER_HOME to a folder of your own",
                          shell_quote(home.string())));
  }
  close_to_others(home / "jobs");
}

std::string private_token(const fs::path& path) {
  if (close_to_others(path)) {
    print_error(
        formatted("muster: {} was open to other users; delete it and restart for a new token\n",
                  path.string()));
  }
  if (trim(read_file(path, 4096).value_or("")).empty())
    replace_file(path, random_token() + "\n", Sync::Yes);
  return read_token(path);
}

}  // namespace muster

#include "common/os/links.h"

#include <unistd.h>

#include <algorithm>

namespace muster {
namespace {

// As many as Linux follows.
constexpr int kMostLinks = 40;

fs::path follow(fs::path from, const fs::path& path, int& links_left) {
  for (const fs::path& part : path) {
    if (part.empty() || part == ".") continue;
    fs::path next = part == ".." ? from.parent_path() : from / part;
    std::error_code is_no_link;
    const fs::path text = fs::read_symlink(next, is_no_link);
    from = is_no_link || --links_left < 0 ? std::move(next)
                                          : follow(next.parent_path(), text, links_left);
  }
  return from;
}

}  // namespace

bool is_within(const fs::path& path, const fs::path& folder) {
  const auto rest = std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first;
  return rest == folder.end() || rest->empty();  // A slash at the end is an empty name.
}

fs::path final_target(const fs::path& path) {
  int links_left = kMostLinks;
  return follow("/", path, links_left);
}

bool have_same_content(const fs::path& one, const fs::path& other) {
  constexpr std::size_t kPiece = 1 << 20;
  std::error_code error;
  if (fs::is_symlink(one, error) || fs::is_symlink(other, error))
    return fs::read_symlink(one, error) == fs::read_symlink(other, error);
  const std::uintmax_t size = fs::file_size(one, error);
  if (error || fs::file_size(other, error) != size || access(one.c_str(), R_OK) != 0 ||
      access(other.c_str(), R_OK) != 0)
    return false;
  if (fs::equivalent(one, other, error)) return true;
  for (std::uintmax_t at = 0; at < size; at += kPiece) {
    if (read_file_at(one, at, kPiece) != read_file_at(other, at, kPiece)) return false;
  }
  return true;
}

}  // namespace muster

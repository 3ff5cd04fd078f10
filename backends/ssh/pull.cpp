#include "backends/ssh/pull.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "backends/ssh/transfers.h"
#include "common/crypto.h"
#include "common/os/links.h"

namespace muster {
namespace {

using Kind = PackedFile::Kind;
using Verb = RemoteRequest::Verb;

const Strings kFolders{"checkpoints/", "work/", "beside/"};

// What pulls have put in a folder: a line for each file, with its versions here and on the host.
class Ledger {
 public:
  Ledger(const fs::path& folder, std::string id)
      : path_(folder / ".muster-pulled"), id_(std::move(id)) {
    for (const auto& line : split(read_file(path_).value_or(""), '\n')) {
      if (const Strings fields = split(line, ' '); fields.size() == 2)
        versions_[fields[0]] = fields[1];
    }
  }

  // Whether `path` is as a pull of this job left it.
  [[nodiscard]] bool brought(const PackedFile& file, const fs::path& path) const {
    return versions_.contains(mark_of(file, path));
  }
  [[nodiscard]] bool is_current(const PackedFile& file, const fs::path& path) const {
    return lookup(versions_, mark_of(file, path)) == digest(file.key);
  }
  void note(const PackedFile& file, const fs::path& path) {
    append_to_file(path_, formatted("{} {}\n", mark_of(file, path), digest(file.key)));
  }

 private:
  static std::string digest(const std::string& text) { return sha256(text).substr(0, 20); }

  [[nodiscard]] std::string mark_of(const PackedFile& file, const fs::path& path) const {
    struct stat about {};
    lstat(path.c_str(), &about);
    return digest(formatted("{} {} {} {}.{}", id_, file.path, about.st_size, about.st_ctim.tv_sec,
                            about.st_ctim.tv_nsec));
  }

  fs::path path_;
  std::string id_;
  std::map<std::string, std::string> versions_;
};

bool is_taken(const fs::path& path) {
  std::error_code missing;
  return fs::exists(fs::symlink_status(path, missing));
}

class Pull {
 public:
  Pull(SshLink& link, const std::string& id, const fs::path& folder)
      : link_(link), id_(id), folder_(folder), ledger_(folder, id) {}

  Pulled run() {
    const RemoteReply listing = link_.ask({.verb = Verb::Results, .id = id_});
    pulled_.left_out = listing.left_out;
    for (const PackedFile& file : listing.files) {
      const fs::path path = path_for(file.path, folder_, kFolders);
      make_way(file.kind == Kind::Folder ? fs::path(file.path) : fs::path(file.path).parent_path());
      if (file.kind == Kind::Folder) continue;
      ++pulled_.files;
      if (!ledger_.is_current(file, path))
        file.kind == Kind::Link ? make_link(file, path) : fetch(file, path);
    }
    return std::move(pulled_);
  }

 private:
  void set_aside(const fs::path& path) {
    fs::path aside;
    for (int number = 1; aside.empty() || is_taken(aside); ++number)
      aside = formatted("{}.~{}~", path.string(), number);
    fs::rename(path, aside);
    pulled_.set_aside.push_back(aside);
  }

  // Makes the folder `name`. The user's own link to a folder will do, but not an earlier pull's.
  void make_way(const fs::path& name) {
    if (name.empty()) return;
    make_way(name.parent_path());
    const fs::path path = folder_ / name;
    if (!is_folder(path) || fs::is_symlink(path)) {
      if (ledger_.brought({.path = name}, path)) fs::remove(path);
      if (is_taken(path) && !is_folder(path)) set_aside(path);
    }
    make_directories(path);
  }

  void put_in_place(const PackedFile& file, const fs::path& draft, const fs::path& path) {
    if (is_taken(path) && !ledger_.brought(file, path)) {
      // The user's own stays the user's.
      if (have_same_content(draft, path)) {
        fs::remove(draft);
        return;
      }
      set_aside(path);
    }
    fs::rename(draft, path);
    ledger_.note(file, path);
    ++pulled_.fetched;
    pulled_.bytes += file.size;
  }

  // Named by the version, so that a pull that was cut off goes on where it was.
  [[nodiscard]] fs::path draft_for(const PackedFile& file, const fs::path& path) const {
    return path.parent_path() /
           (".muster-pulling-" + sha256(id_ + file.path + file.key).substr(0, 20));
  }

  void make_link(const PackedFile& file, const fs::path& path) {
    const fs::path target = final_target(fs::absolute(folder_)) / path_for(file.key, {}, kFolders);
    const fs::path draft = draft_for(file, path);
    fs::remove(draft);
    fs::create_symlink(target.lexically_relative(final_target(fs::absolute(path.parent_path()))),
                       draft);
    put_in_place(file, draft, path);
  }

  void fetch(const PackedFile& file, const fs::path& path) {
    const fs::path draft = draft_for(file, path);
    fetch_rest(link_, id_, file, draft);
    // A job that runs may have rewritten it while it was fetched.
    const auto now_there =
        link_.ask({.verb = Verb::Read, .id = id_, .files = {file}, .offset = file.size}).files;
    if (std::cmp_not_equal(fs::file_size(draft), file.size) || now_there.size() != 1 ||
        now_there[0].key != file.key) {
      fs::remove(draft);
      return pulled_.left_out.push_back(file.path + " (the job is writing it)");
    }
    const std::array<timespec, 2> times{{{0, UTIME_NOW}, {file.changed, 0}}};
    utimensat(AT_FDCWD, draft.c_str(), times.data(), 0);
    if (file.executable) chmod(draft.c_str(), 0700);
    put_in_place(file, draft, path);
  }

  SshLink& link_;
  const std::string& id_;
  const fs::path& folder_;
  Ledger ledger_;
  Pulled pulled_;
};

}  // namespace

Pulled pull_results(SshLink& link, const std::string& id, const fs::path& folder) {
  return Pull(link, id, folder).run();
}

}  // namespace muster

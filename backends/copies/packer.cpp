#include "backends/copies/packer.h"

#include <sys/stat.h>

#include <algorithm>

#include "backends/copies/ignore_rules.h"

namespace muster {
namespace {

using Kind = PackedFile::Kind;

constexpr std::int64_t kUsualLimit = 256 << 20;
constexpr std::size_t kMostFiles = 200'000;

std::string megabytes(std::int64_t bytes) {
  return formatted("{:.1f}Mi", static_cast<double>(bytes) / (1 << 20));
}

class Packer {
 public:
  Packer(const JobSpec& spec, Destination destination, const fs::path& state)
      : spec_(spec),
        destination_(destination),
        state_(fs::weakly_canonical(state)),
        top_(fs::canonical(spec.working_dir)),
        top_place_(place_in_copy(spec, spec.working_dir).value()),
        limit_(spec.copy_limit.value_or(Bytes{kUsualLimit}).count) {
    for (const auto& path : spec.ssh ? spec.ssh->include : Words{})
      included_[place_in_copy(spec, path).value()] = fs::canonical(path);
  }

  std::vector<Packed> run() {
    add_code(top_, top_place_, IgnoreRules::above(top_));
    if (bytes_ > limit_) refuse_size();
    for (const auto& [place, source] : included_) add_included(source, place);
    std::vector<Packed> files;
    files.reserve(files_.size());
    for (auto& [place, packed] : files_) files.push_back(std::move(packed));
    return files;
  }

 private:
  void add(const fs::path& source, const fs::path& place, PackedFile file) {
    file.path = place;
    files_[place] = {std::move(file), source};
    if (files_.size() <= kMostFiles) return;
    throw Error(Fault::Usage,
                formatted("the job's copy would have over {} files, such as {}", kMostFiles,
                          source.string()),
                "add their folder to .gitignore, and keep such data where the job runs");
  }

  void add_link(const fs::path& place, const fs::path& target) {
    add(target, place, {.path = {}, .kind = Kind::Link, .key = target});
  }

  // Returns its size.
  std::int64_t add_file(const fs::path& source, const fs::path& place, bool is_data) {
    struct stat about {};
    if (stat(source.c_str(), &about) != 0 || !S_ISREG(about.st_mode)) return 0;
    add(source, place,
        {.path = {},
         .size = about.st_size,
         .executable = (about.st_mode & S_IXUSR) != 0,
         .is_data = is_data});
    return about.st_size;
  }

  // One that leaves the folder would lead nowhere from the copy.
  void add_own_link(const fs::path& source, const fs::path& place) {
    const fs::path target = (source.parent_path() / fs::read_symlink(source)).lexically_normal();
    const bool is_inside = stays_inside(target.lexically_relative(top_));
    add_link(place, is_inside ? target.lexically_relative(source.parent_path())
                    : destination_ == Destination::ThisMachine ? target
                                                               : fs::read_symlink(source));
  }

  [[nodiscard]] bool leads_to_included(const fs::path& place) const {
    return std::ranges::any_of(included_, [&](const auto& it) {
      return stays_inside(it.first.lexically_relative(place));
    });
  }

  void add_code(const fs::path& folder, const fs::path& place, IgnoreRules rules) {
    add(folder, place, {.path = {}, .kind = Kind::Folder});
    rules.add(folder, read_file(folder / ".gitignore").value_or(""));
    for (const auto& name : list_directory(folder)) {
      const fs::path source = folder / name;
      std::error_code gone;
      const fs::file_status status = fs::symlink_status(source, gone);
      const bool is_folder = fs::is_directory(status);
      if (name == "__pycache__" || name == ".git" || included_.contains(place / name)) continue;
      if (source == state_ || rules.ignores(source, is_folder) ||
          (is_folder &&
           (path_exists(source / "pyvenv.cfg") || path_exists(source / "conda-meta")))) {
        if (destination_ == Destination::ThisMachine) add_link(place / name, source);
      } else if (fs::is_symlink(status)) {
        if (destination_ == Destination::ThisMachine || !leads_to_included(place / name))
          add_own_link(source, place / name);
      } else if (is_folder) {
        add_code(source, place / name, rules);
      } else {
        count(source, add_file(source, place / name, false));
      }
    }
  }

  void count(const fs::path& source, std::int64_t bytes) {
    bytes_by_entry_[*source.lexically_relative(top_).begin()] += bytes;
    bytes_ += bytes;
  }

  [[noreturn]] void refuse_size() const {
    std::vector<std::pair<std::int64_t, std::string>> largest;
    largest.reserve(bytes_by_entry_.size());
    for (const auto& [name, bytes] : bytes_by_entry_) largest.emplace_back(bytes, name);
    std::sort(largest.rbegin(), largest.rend());
    Words named;
    for (const auto& [bytes, name] : largest) {
      if (named.size() < 3)
        named.push_back(formatted("{} ({})", printable(name), megabytes(bytes)));
    }
    throw Error(
        Fault::Usage,
        formatted("{} holds {} to copy, over the `copyLimit` of {}; the largest: {}",
                  spec_.working_dir, megabytes(bytes_), megabytes(limit_), join(named, ", ")),
        formatted("add them to .gitignore{}, or raise `copyLimit`",
                  spec_.backend == BackendKind::Ssh ? " or to `ssh.include`" : ""));
  }

  void add_included(const fs::path& source, const fs::path& place) {
    if (destination_ == Destination::AnotherMachine) return add_data(source, place, 0);
    for (fs::path above = place.parent_path(); !above.empty(); above = above.parent_path()) {
      const auto found = files_.find(above);
      if (found != files_.end() && found->second.file.kind == Kind::Link) return;
    }
    if (!files_.contains(place)) add_link(place, source);
  }

  // Links are followed, since they are how data is usually put in place.
  void add_data(const fs::path& source, const fs::path& place, int depth) {
    if (files_.contains(place) && place == top_place_) return;
    if (!is_folder(source)) {
      add_file(source, place, true);
      return;
    }
    if (depth > 30)
      throw Error(Fault::Usage, source.string() + " is nested without end",
                  "remove the link that loops");
    add(source, place, {.path = {}, .kind = Kind::Folder});
    for (const auto& name : list_directory(source)) {
      if (source / name != state_) add_data(source / name, place / name, depth + 1);
    }
  }

  const JobSpec& spec_;
  Destination destination_;
  fs::path state_, top_, top_place_;
  std::int64_t limit_;
  std::map<fs::path, fs::path> included_;  // sources, by place
  std::map<fs::path, Packed> files_;
  std::map<std::string, std::int64_t> bytes_by_entry_;
  std::int64_t bytes_ = 0;
};

}  // namespace

std::vector<Packed> pack(const JobSpec& spec, Destination destination, const fs::path& state) {
  return Packer(spec, destination, state).run();
}

void copy_packed(const std::vector<Packed>& files, const fs::path& root) {
  for (const auto& [file, source] : files) {
    const fs::path path = root / file.path;
    make_directories(file.kind == Kind::Folder ? path : path.parent_path());
    std::error_code error;
    if (file.kind == Kind::Link) fs::create_symlink(file.key, path, error);
    if (file.kind == Kind::File) fs::copy_file(source, path, error);
    if (!error) continue;
    throw Error(Fault::System, formatted("cannot copy {}: {}", source.string(), error.message()));
  }
}

}  // namespace muster

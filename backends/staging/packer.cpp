#include "backends/staging/packer.h"

#include <sys/stat.h>

#include <algorithm>

#include "backends/staging/environments.h"
#include "backends/staging/git_ignored.h"
#include "backends/staging/ignored_data.h"
#include "common/os/links.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/code_copy.h"
#include "store/snapshot_view.h"

namespace muster {
namespace {

using Kind = PackedFile::Kind;

constexpr std::int64_t kUsualLimit = 256 << 20;
constexpr std::int64_t kUsualLimitForIgnored = 1 << 30;
constexpr std::size_t kMostFiles = 200'000;
// Among files that are too many to copy, one of this size may be a log that the job appends to.
constexpr std::int64_t kSmallFile = 1 << 20;

fs::path home_of(const fs::path& dir) {
  return fs::weakly_canonical(dir.parent_path().parent_path());
}

class Packer {
 public:
  Packer(const JobSpec& spec, Destination destination, const fs::path& dir)
      : spec_(spec),
        destination_(destination),
        dir_(dir),
        state_(home_of(dir)),
        top_(fs::canonical(spec.working_dir)),
        top_place_(place_in_copy(spec, spec.working_dir).value()),
        sweep_(sweep_copied_from(spec, dir)),
        limit_(spec.copy_limit.value_or(Bytes{kUsualLimit}).count) {
    for (const auto& path : included_paths(spec))
      included_[place_in_copy(spec, path).value()] = fs::canonical(path);
  }

  Packing run() {
    find_ignored();
    add_code(top_);
    if (bytes_ > limit_) refuse_size();
    is_past_code_ = is_here();
    Packing packing;
    if (is_here()) add_all_ignored(packing);
    for (const auto& [place, source] : included_) add_included(source, place);
    packing.files.reserve(files_.size());
    for (auto& [place, packed] : files_) packing.files.push_back(std::move(packed));
    return packing;
  }

 private:
  [[nodiscard]] bool is_here() const { return destination_ == Destination::ThisMachine; }

  [[nodiscard]] fs::path place_of(const fs::path& source) const {
    return source == top_ ? top_place_ : top_place_ / source.lexically_relative(top_);
  }

  [[nodiscard]] bool is_never_code(const fs::path& folder) const {
    return folder == state_ || is_venv(folder) || is_conda_environment(folder) ||
           folder.filename() == "__pycache__" || included_.contains(place_of(folder));
  }

  void find_ignored() {
    if (sweep_) {
      for (const auto& place : split(read_file(ignored_list_in(*sweep_)).value_or(""), '\0'))
        ignored_.insert(copy_in(*sweep_) / place);
      return;
    }
    try {
      ignored_ = ignored_by_git(top_, [&](const fs::path& it) { return is_never_code(it); });
    } catch (const Error& error) {
      // A snapshot may take them for code, since they do not leave this machine.
      if (error.kind() != ErrorKind::NotFound) throw;
      if (!is_here()) throw Error(ErrorKind::Usage, error.what(), error.fix());
    }
  }

  void add(const fs::path& source, const fs::path& place, PackedFile file) {
    file.path = place;
    files_[place] = {std::move(file), source};
    if (files_.size() <= kMostFiles || is_past_code_) return;
    throw Error(ErrorKind::Usage,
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

  void add_folder(const fs::path& source, const fs::path& place) {
    add(source, place, {.path = {}, .kind = Kind::Folder});
  }

  void link_within_copy(const fs::path& place, const fs::path& target) {
    add_link(
        place,
        ("/" / place_of(target)).lexically_normal().lexically_relative("/" / place.parent_path()));
  }

  // Makes `place` lead where `path` does, but into the copy where that is the original.
  void add_way_to(const fs::path& path, const fs::path& place) {
    const fs::path target = final_target(path);
    if (is_within(target, top_)) {
      if (place != place_of(target)) link_within_copy(place, target);
    } else if (!is_within(top_, target)) {
      add_link(place, is_within(path, top_) ? target : path);
    } else {
      // From a folder above the original, the way down must end in the copy too.
      add_folder(target, place);
      for (const auto& name : list_directory(target)) {
        const fs::path entry = target / name;
        const bool loops = fs::is_symlink(entry) && final_target(entry) != top_ &&
                           is_within(top_, final_target(entry));
        if (!loops && !files_.contains(place / name)) add_way_to(entry, place / name);
      }
    }
  }

  void add_own_link(const fs::path& source) {
    const fs::path text = fs::read_symlink(source), place = place_of(source);
    const fs::path target = (source.parent_path() / text).lexically_normal();
    if (is_here()) {
      add_way_to(final_target(target) == final_target(source) ? target : source, place);
    } else if (is_within(target, top_) || is_within(final_target(source), top_)) {
      link_within_copy(place, is_within(target, top_) ? target : final_target(source));
    } else {
      add_link(place, text);
    }
  }

  [[nodiscard]] bool leads_to_included(const fs::path& place) const {
    return std::ranges::any_of(included_, [&](const auto& it) {
      return stays_inside(it.first.lexically_relative(place));
    });
  }

  void add_code(const fs::path& folder) {
    add_folder(folder, place_of(folder));
    for (const auto& name : list_directory(folder)) {
      const fs::path source = folder / name;
      std::error_code gone;
      const fs::file_status status = fs::symlink_status(source, gone);
      const bool is_folder = fs::is_directory(status);
      if (name == "__pycache__" || name == ".git" || source == state_) continue;
      if (ignored_.contains(source) || included_.contains(place_of(source)) ||
          (is_folder && is_never_code(source))) {
        not_code_.push_back(source);
      } else if (fs::is_symlink(status)) {
        if (is_here() || !leads_to_included(place_of(source))) add_own_link(source);
      } else if (is_folder) {
        add_code(source);
      } else {
        count(source, add_file(source, place_of(source), false));
      }
    }
  }

  void add_all_ignored(Packing& packing) {
    std::vector<fs::path> data;
    for (const auto& source : not_code_) {
      packing.ignored.push_back(place_of(source));
      if (sweep_) {
        add_link(place_of(source), source);  // Its trials share the sweep's copy of it.
      } else if (fs::is_symlink(source)) {
        add_own_link(source);
      } else {
        data.push_back(source);
      }
    }
    std::error_code unknown;
    const auto half_the_room = static_cast<std::int64_t>(fs::space(dir_, unknown).available / 2);
    room_for_small_files_ = std::min(limit_, half_the_room / 2);
    // The original need not be there to mount.
    const bool is_in_a_container = node_traits(spec_).in_container;
    IgnoredData treated =
        treat_ignored(data, top_, dir_,
                      spec_.copy_limit ? limit_ : std::min(kUsualLimitForIgnored, half_the_room),
                      !is_in_a_container);
    for (const auto& [source, treatment] : treated.treatments) add_ignored(source, treatment);
    packing.notes = std::move(treated.notes);
  }

  void add_ignored(const fs::path& source, Treatment treatment) {
    const fs::path place = place_of(source);
    const fs::path in_view = view_in(dir_) / source.lexically_relative(top_);
    std::error_code gone;
    if (treatment == Treatment::Absent || source == state_ || source.filename() == "__pycache__")
      return;
    if (treatment == Treatment::Link || treatment == Treatment::View) {
      add_link(place, treatment == Treatment::Link ? source : in_view);
    } else if (fs::is_symlink(source, gone)) {
      add_own_link(source);
    } else if (is_folder(source)) {
      add_folder(source, place);
      files_[place].is_venv = is_venv(source);
      for (const auto& name : is_venv(source) ? Strings{} : list_directory(source))
        add_ignored(source / name, treatment);
    } else if (const std::int64_t size = add_file(source, place, true);
               treatment != Treatment::Copy) {
      if (size > std::min(kSmallFile, room_for_small_files_)) return add_link(place, in_view);
      room_for_small_files_ -= size;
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
    Strings named;
    for (const auto& [bytes, name] : largest) {
      if (named.size() < 3)
        named.push_back(formatted("{} ({})", printable(name), megabytes(bytes)));
    }
    throw Error(
        ErrorKind::Usage,
        formatted("{} holds {} to copy, over the `copyLimit` of {}; the largest: {}",
                  spec_.working_dir, megabytes(bytes_), megabytes(limit_), join(named, ", ")),
        formatted("add them to .gitignore{}, or raise `copyLimit`",
                  spec_.backend.capabilities().ships_files
                      ? formatted(" or to `{}.include`", name_of(spec_.backend))
                      : ""));
  }

  void add_included(const fs::path& source, const fs::path& place) {
    if (destination_ == Destination::AnotherMachine) return add_data(source, place, 0);
    for (fs::path above = place.parent_path(); !above.empty(); above = above.parent_path()) {
      const auto found = files_.find(above);
      if (found != files_.end() && found->second.file.kind == Kind::Link) return;
    }
    if (!is_here()) {
      if (!files_.contains(place)) add_link(place, source);
    } else if (!stays_inside(place.lexically_relative(top_place_)) ||
               (place.empty() && !top_place_.empty())) {
      add_way_to(source, place);
    }
  }

  // Links are followed, since they are how data is usually put in place.
  void add_data(const fs::path& source, const fs::path& place, int depth) {
    if (files_.contains(place) && place == top_place_) return;
    if (!is_folder(source)) {
      add_file(source, place, true);
      return;
    }
    if (depth > 30)
      throw Error(ErrorKind::Usage, source.string() + " is nested without end",
                  "remove the link that loops");
    add_folder(source, place);
    for (const auto& name : list_directory(source)) {
      if (source / name != state_) add_data(source / name, place / name, depth + 1);
    }
  }

  const JobSpec& spec_;
  Destination destination_;
  fs::path dir_, state_, top_, top_place_;
  std::optional<fs::path> sweep_;
  std::int64_t limit_;
  std::map<fs::path, fs::path> included_;  // sources, by place
  std::map<fs::path, Packed> files_;
  std::map<std::string, std::int64_t> bytes_by_entry_;
  std::int64_t bytes_ = 0, room_for_small_files_ = 0;
  std::set<fs::path> ignored_;
  std::vector<fs::path> not_code_;
  bool is_past_code_ = false;  // What follows has limits of its own.
};

}  // namespace

Packing pack(const JobSpec& spec, Destination destination, const fs::path& dir) {
  return Packer(spec, destination, dir).run();
}

std::optional<fs::path> sweep_copied_from(const JobSpec& spec, const fs::path& dir) {
  const fs::path sweeps = fs::weakly_canonical(home_of(dir) / "sweeps");
  const fs::path folder = fs::weakly_canonical(spec.working_dir);
  if (folder == sweeps || !is_within(folder, sweeps)) return std::nullopt;
  return sweeps / *folder.lexically_relative(sweeps).begin();
}

}  // namespace muster

#include "storage/checkpoint_folder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <vector>

#include "storage/crc32.h"
#include "storage/file_error.h"
#include "storage/files.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "step-";
constexpr std::size_t kDigits = 9;
constexpr const char* kUnfinished = ".unfinished-checkpoint";
// What a checkpoint is called for the moment in which another of the same step takes its place.
constexpr const char* kReplaced = ".replaced";

struct Entry {
  std::int64_t step = 0;
  bool is_current = true;
  fs::path path;
};

std::string name_of(std::int64_t step) {
  const std::string digits = std::to_string(step);
  return std::string(kPrefix) + std::string(kDigits - std::min(kDigits, digits.size()), '0') +
         digits;
}

// Newest first. Other programs write model.safetensors too, so that file alone makes none ours.
std::vector<Entry> list(const fs::path& folder) {
  std::vector<Entry> entries;
  for (const fs::directory_entry& item : fs::directory_iterator(folder)) {
    const std::string name = item.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    std::int64_t step = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
    if (name != name_of(step) && name != name_of(step) + kReplaced) continue;
    if (fs::exists(item.path() / kManifestFile) || fs::exists(item.path() / kStateFile)) {
      entries.push_back({step, name == name_of(step), item.path()});
    }
  }
  std::ranges::sort(entries, std::greater(),
                    [](const Entry& entry) { return std::pair(entry.step, entry.is_current); });
  return entries;
}

// A file that is there but cannot be read is an error, and no sign of damage.
std::optional<std::string> read_if_there(const fs::path& file) {
  if (!fs::exists(file)) return std::nullopt;
  return std::string(map_file(file).view);
}

std::int64_t format_of(const fs::path& checkpoint) {
  return format_of_manifest(read_if_there(checkpoint / kManifestFile).value_or(""))
      .value_or(kCheckpointFormat);
}

void refuse_newer_format(const fs::path& checkpoint) {
  const std::int64_t format = format_of(checkpoint);
  if (format <= kCheckpointFormat) return;
  throw FileError(checkpoint,
                  "its format is " + std::to_string(format) + ", and this program reads format " +
                      std::to_string(kCheckpointFormat),
                  "use the newer muster that wrote it, or another checkpoint folder");
}

// Returns what is wrong, or nothing.
std::string read_checked(const fs::path& file, const FileDigest& digest, std::string& bytes) {
  const std::string name = file.filename();
  auto found = read_if_there(file);
  if (!found) return name + " is missing";
  bytes = std::move(*found);
  if (bytes.size() != digest.bytes) {
    return name + " has " + std::to_string(bytes.size()) + " bytes, not " +
           std::to_string(digest.bytes);
  }
  return crc32_of(bytes) == digest.crc32 ? "" : name + " fails its checksum";
}

std::string read_checkpoint(const fs::path& path, StoredCheckpoint& into) {
  into.path = path;
  into.manifest = read_if_there(path / kManifestFile).value_or("");
  const auto manifest = parse_manifest(into.manifest);
  if (!manifest) return std::string(kManifestFile) + " is missing or fails its checksum";
  const std::string damage = read_checked(path / kModelFile, manifest->model, into.model);
  return damage.empty() ? read_checked(path / kStateFile, manifest->state, into.state) : damage;
}

// Gives it a name under which it is neither read nor deleted.
fs::path set_aside(const fs::path& path, const std::string& suffix) {
  fs::path aside = path.string() + suffix;
  for (int copy = 2; fs::exists(aside); ++copy) {
    aside = path.string() + suffix + "-" + std::to_string(copy);
  }
  fs::rename(path, aside);
  return aside;
}

// What someone else has put inside stays, and so does what a link points to.
void remove_checkpoint(const fs::path& path) {
  if (fs::is_symlink(path)) return;
  for (const char* file : {kModelFile, kStateFile, kManifestFile}) fs::remove(path / file);
  std::error_code not_empty;
  fs::remove(path, not_empty);
}

FileDigest write_arrays(const fs::path& file, const Arrays& arrays) {
  const SafetensorsLayout layout(arrays);
  const auto pieces = layout.pieces();
  write_durably(file, pieces);
  FileDigest digest;
  for (const std::string_view piece : pieces) {
    digest = {.bytes = digest.bytes + piece.size(), .crc32 = crc32_of(piece, digest.crc32)};
  }
  return digest;
}

void prune(const fs::path& folder, int keep) {
  std::optional<std::int64_t> last_step;
  for (const Entry& entry : list(folder)) {
    if (format_of(entry.path) > kCheckpointFormat) continue;
    if (entry.step == last_step || keep-- <= 0) remove_checkpoint(entry.path);
    last_step = entry.step;
  }
}

}  // namespace

CheckpointFolder::CheckpointFolder(fs::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (!error && ::access(folder_.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw FileError(folder_, error.message(), "name a checkpoint folder that is writable");
}

std::optional<StoredCheckpoint> CheckpointFolder::read_newest(std::ostream& notes) const {
  std::vector<std::pair<fs::path, std::string>> damaged;
  for (const Entry& entry : list(folder_)) {
    refuse_newer_format(entry.path);
    StoredCheckpoint checkpoint;
    if (std::string damage = read_checkpoint(entry.path, checkpoint); !damage.empty()) {
      damaged.emplace_back(entry.path, std::move(damage));
      continue;
    }
    for (const auto& [path, damage] : damaged) {
      notes << path.string() + " is damaged (" + damage + "); it is now " +
                   set_aside(path, ".damaged").filename().string() + ", and " +
                   entry.path.filename().string() + " is used\n";
    }
    return checkpoint;
  }
  if (damaged.empty()) return std::nullopt;
  throw FileError(damaged.front().first,
                  damaged.front().second + ", and no earlier checkpoint is whole",
                  "restore one, or empty the checkpoint folder to start again");
}

std::optional<std::pair<fs::path, Manifest>> CheckpointFolder::peek() const {
  for (const Entry& entry : list(folder_)) {
    if (auto manifest = parse_manifest(read_if_there(entry.path / kManifestFile).value_or("")))
      return {{entry.path, std::move(*manifest)}};
  }
  return std::nullopt;
}

void CheckpointFolder::write(Manifest manifest, const Arrays& model, const Arrays& state,
                             int keep) const {
  const std::int64_t step = manifest.position.step;
  const fs::path path = folder_ / name_of(step);
  const std::vector<Entry> earlier = list(folder_);
  if (!earlier.empty()) refuse_newer_format(earlier.front().path);
  if (!earlier.empty() && earlier.front().step > step) {
    throw FileError(earlier.front().path,
                    "it would be resumed in place of step " + std::to_string(step),
                    "resume from it, or use another checkpoint folder");
  }

  const fs::path unfinished = folder_ / kUnfinished;
  fs::create_directory(unfinished);
  try {
    manifest.model = write_arrays(unfinished / kModelFile, model);
    manifest.state = write_arrays(unfinished / kStateFile, state);
    const std::string text = write_manifest(manifest);
    write_durably(unfinished / kManifestFile, std::vector<std::string_view>{text});
    sync_folder(unfinished);
  } catch (const FileError&) {
    remove_checkpoint(unfinished);  // The disk may be full.
    throw;
  }

  if (fs::exists(path)) {
    const bool is_ours = !earlier.empty() && earlier.front().path == path;
    set_aside(path, is_ours ? kReplaced : ".displaced");
  }
  fs::rename(unfinished, path);
  sync_folder(folder_);
  prune(folder_, keep);
}

}  // namespace muster::runtime

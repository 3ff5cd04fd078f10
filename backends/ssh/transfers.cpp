#include "backends/ssh/transfers.h"

#include <algorithm>

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <set>

#include "common/crypto.h"
#include "common/network.h"
#include "common/signals.h"

namespace muster {
namespace {

using Verb = RemoteRequest::Verb;

// Data is known by its date and size, as rsync does: reading it all for each job would take long.
std::string key_of(const Packed& packed) {
  const auto& [file, source] = packed;
  std::string content;
  if (file.is_data || std::cmp_greater(file.size, kRemotePiece)) {
    const fs::path path = fs::canonical(source);
    content = formatted("{} {} {} {}", host_name(), path.string(), file.size,
                        fs::last_write_time(path).time_since_epoch().count());
  } else {
    content = read_file(source).value_or("");
  }
  return sha256(content).substr(0, 40) + (file.executable ? "x" : "");
}

// `muster run` has blocked it, to pass it on to a job that there is not yet.
bool is_interrupted() { return is_pending(SIGINT); }

void send_file(SshLink& link, const PackedFile& file, const fs::path& source,
               const std::function<bool()>& is_unwanted) {
  for (std::int64_t offset = 0; offset == 0 || offset < file.size; offset += kRemotePiece) {
    if (is_interrupted() || is_unwanted())
      throw Error(Fault::System, "interrupted while shipping " + source.string());
    const std::string piece = read_file_at(source, offset, kRemotePiece);
    if (std::ssize(piece) != std::min<std::int64_t>(file.size - offset, kRemotePiece))
      throw Error(Fault::System, source.string() + " changed while it was shipped",
                  "submit the job again");
    link.tell({.verb = Verb::Put, .files = {file}, .offset = offset}, piece);
  }
}

// From where `path` ends, up to the size that `file` had.
void fetch_rest(SshLink& link, const std::string& id, const PackedFile& file,
                const fs::path& path) {
  make_directories(path.parent_path());
  const Fd into = open_for_append(path);
  for (auto offset = static_cast<std::int64_t>(fs::file_size(path)); offset < file.size;) {
    std::string piece;
    link.ask({.verb = Verb::Read, .id = id, .files = {file}, .offset = offset}, {}, &piece);
    if (piece.empty()) return;
    if (!write_all(into.get(), piece)) throw system_error("write " + path.string());
    offset += std::ssize(piece);
  }
}

// A job that runs may have rewritten it while it was fetched.
bool is_unchanged(SshLink& link, const std::string& id, const PackedFile& file,
                  const fs::path& draft) {
  if (std::cmp_not_equal(fs::file_size(draft), file.size)) return false;
  const auto now_there =
      link.ask({.verb = Verb::Read, .id = id, .files = {file}, .offset = file.size}).files;
  return now_there.size() == 1 && now_there[0].changed == file.changed &&
         now_there[0].size == file.size;
}

// The host chooses the names, and is not trusted with this machine's files.
fs::path path_for(const PackedFile& file, const fs::path& folder, const Words& starts) {
  const auto is_start = [&](const std::string& start) { return file.path.starts_with(start); };
  if (stays_inside(file.path) && std::ranges::any_of(starts, is_start)) return folder / file.path;
  throw Error(Fault::System, "the host named a file outside the job: " + printable(file.path));
}

// Those that `logLimit` has dropped there.
void drop_old_logs(const LaunchDirectory& launch, const std::set<fs::path>& kept) {
  for (const int attempt : launch.attempts()) {
    const fs::path folder = launch.rank_log(attempt, 0).parent_path();
    for (const auto& name : list_directory(folder)) {
      if (!kept.contains(folder / name)) fs::remove(folder / name);
    }
  }
}

}  // namespace

std::vector<PackedFile> ship(SshLink& link, const std::vector<Packed>& files,
                             const std::function<bool()>& is_unwanted) {
  std::vector<PackedFile> all;
  RemoteRequest question{.verb = Verb::Lacking};
  std::map<std::string, const Packed*> by_key;
  for (const Packed& packed : files) {
    PackedFile& file = all.emplace_back(packed.file);
    if (file.kind != PackedFile::Kind::File) continue;
    file.key = key_of(packed);
    if (by_key.emplace(file.key, &packed).second) question.files.push_back(file);
  }
  for (const PackedFile& lacking : link.ask(question).files) {
    const Packed& packed = *by_key.at(lacking.key);
    PackedFile file = packed.file;
    file.key = lacking.key;
    send_file(link, file, packed.source, is_unwanted);
  }
  return all;
}

bool mirror(SshLink& link, const JobDirectory& directory) {
  const std::string id = directory.path().filename();
  const LaunchDirectory launch = directory.launch(1);
  std::string report;
  const RemoteReply seen =
      link.ask({.verb = Verb::Look,
                .id = id,
                .cancel = read_record<CancelRequest>(directory.cancel_request())},
               {}, &report);
  std::set<fs::path> listed;
  for (const PackedFile& file : seen.files)
    fetch_rest(link, id, file,
               *listed.insert(path_for(file, directory.path(), {"launches/1/"})).first);
  if (report.empty()) return seen.alive;
  drop_old_logs(launch, listed);
  make_directories(launch.path());
  if (read_file(launch.report()) != report) replace_file(launch.report(), report);
  return seen.alive;
}

Pulled pull_results(SshLink& link, const std::string& id, const fs::path& folder) {
  Pulled pulled;
  for (const PackedFile& file : link.ask({.verb = Verb::Results, .id = id}).files) {
    const fs::path path = path_for(file, folder, {"checkpoints/", "work/"});
    ++pulled.files;
    struct stat about {};
    if (stat(path.c_str(), &about) == 0 && about.st_size == file.size &&
        about.st_mtim.tv_sec == file.changed)
      continue;
    // Named by the version, so that a pull that was cut off goes on where it was.
    const fs::path draft = path.parent_path() / formatted(".{}.{}.{}", path.filename().string(),
                                                          file.changed, file.size);
    fetch_rest(link, id, file, draft);
    if (!is_unchanged(link, id, file, draft)) {
      fs::remove(draft);
      pulled.changing.push_back(file.path);
      continue;
    }
    const std::array<timespec, 2> times{{{0, UTIME_NOW}, {file.changed, 0}}};
    utimensat(AT_FDCWD, draft.c_str(), times.data(), 0);
    fs::rename(draft, path);
    ++pulled.fetched;
    pulled.bytes += file.size;
  }
  return pulled;
}

}  // namespace muster

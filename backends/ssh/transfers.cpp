#include "backends/ssh/transfers.h"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "common/crypto.h"
#include "common/os/network.h"
#include "common/os/signals.h"

namespace muster {
namespace {

using Verb = RemoteRequest::Verb;

// Data is known by its dates and size, as rsync does: reading it all for each job would take long.
// `cp -p` can give a new content the old date, but not the old ctime.
std::string key_of(const Packed& packed) {
  const PackedFile& file = packed.file;
  std::string content;
  if (file.is_data) {
    struct stat about {};
    stat(packed.source.c_str(), &about);
    content = formatted("{} {} {} {}.{} {}.{}", host_name(), fs::canonical(packed.source).string(),
                        file.size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec,
                        about.st_ctim.tv_sec, about.st_ctim.tv_nsec);
  }
  for (std::int64_t at = 0; !file.is_data && at < file.size; at += kRemotePiece)
    content += sha256(read_file_at(packed.source, at, kRemotePiece));
  return sha256(content).substr(0, 40) + (file.executable ? "x" : "") +
         (file.is_data ? kDataSuffix : "");
}

// `muster run` has blocked it, to pass it on to a job that there is not yet.
bool is_interrupted() { return is_pending(SIGINT); }

void send_file(SshLink& link, const PackedFile& file, const fs::path& source,
               const std::function<bool()>& is_unwanted) {
  for (std::int64_t offset = 0; offset == 0 || offset < file.size; offset += kRemotePiece) {
    if (is_interrupted() || is_unwanted())
      throw Error(ErrorKind::System, "interrupted while shipping " + source.string());
    const std::string piece = read_file_at(source, offset, kRemotePiece);
    if (std::ssize(piece) != std::min<std::int64_t>(file.size - offset, kRemotePiece))
      throw Error(ErrorKind::System, source.string() + " changed while it was shipped",
                  "submit the job again");
    link.tell({.verb = Verb::Put, .files = {file}, .offset = offset}, piece);
  }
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
               *listed.insert(path_for(file.path, directory.path(), {"launches/1/"})).first);
  if (report.empty()) return seen.alive;
  drop_old_logs(launch, listed);
  make_directories(launch.path());
  if (read_file(launch.report()) != report) replace_file(launch.report(), report);
  return seen.alive;
}

void fetch_rest(SshLink& link, const std::string& id, const PackedFile& file,
                const fs::path& path) {
  make_directories(path.parent_path());
  Fd into = open_for_append(path);
  for (auto offset = static_cast<std::int64_t>(fs::file_size(path)); offset < file.size;) {
    std::string piece;
    link.ask({.verb = Verb::Read, .id = id, .files = {file}, .offset = offset}, {}, &piece);
    if (piece.empty()) break;
    if (!write_all(into.get(), piece)) throw system_error("write " + path.string());
    offset += std::ssize(piece);
  }
  if (!into.close_written()) throw system_error("write " + path.string());
}

fs::path path_for(const std::string& name, const fs::path& folder, const Strings& starts) {
  const auto is_start = [&](const std::string& start) { return name.starts_with(start); };
  if (stays_inside(name) && std::ranges::any_of(starts, is_start)) return folder / name;
  throw Error(ErrorKind::System, "the host named a file outside the job: " + printable(name));
}

}  // namespace muster

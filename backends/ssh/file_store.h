#pragma once

#include "backends/ssh/remote_protocol.h"

namespace muster {

// The files that have been shipped to this host, by their keys, so that none is shipped twice.
class FileStore {
 public:
  explicit FileStore(fs::path folder) : folder_(std::move(folder)) {}
  FileStore(const FileStore&) = delete;
  ~FileStore();

  // One that is there counts as used. Until the next lay_out(), no session forgets any.
  bool holds(const PackedFile& file);
  // The pieces of one file come in order.
  void put(const PackedFile& file, std::int64_t offset, std::string_view piece);
  // Makes the copy of the job in that directory.
  void lay_out(const std::vector<PackedFile>& files, const fs::path& job_dir);
  // Those that no job has. Large files from `ssh.include` stay until none has asked for them in a
  // month.
  void forget_unused() const;

 private:
  [[nodiscard]] fs::path path_of(const PackedFile& file) const;

  fs::path folder_;
  fs::path draft_;
  Fd draft_file_;
  Fd in_use_;
};

// Whether a file, a link or a folder of a job's copy is as lay_out left it.
bool is_as_shipped(const fs::path& path, const fs::path& job_dir);

}  // namespace muster

#pragma once

#include "backends/ssh/remote_protocol.h"
#include "store/job_directory.h"

namespace muster {

// What `muster pull` fetches of a job: `checkpoints/`, and what the job wrote in its copy. That is
// `work/` in `workingDir`, and `beside/` around it.
class Results {
 public:
  Results(const JobDirectory& job, const JobSpec& spec);

  // Whatever it cannot offer, it names in `left_out`.
  void list(RemoteReply& reply) const;
  // Nothing for a name in none of the three folders.
  [[nodiscard]] std::optional<fs::path> path_of(const fs::path& name) const;

 private:
  [[nodiscard]] std::optional<fs::path> name_of(const fs::path& path) const;
  [[nodiscard]] bool is_result(const fs::path& path) const;
  void list_folder(const fs::path& folder, const fs::path& name, std::vector<fs::path> above,
                   RemoteReply& reply) const;
  void list_entry(const fs::path& path, const fs::path& name, const std::vector<fs::path>& above,
                  RemoteReply& reply) const;

  fs::path job_;
  std::vector<std::pair<std::string, fs::path>> folders_;  // the innermost first
};

// With a `key` that changes whenever the file does. Nothing unless it is a plain file.
std::optional<PackedFile> describe_result(const fs::path& path, const std::string& name);

}  // namespace muster

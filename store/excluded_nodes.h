// The nodes that a home's jobs avoid. Each has a file of its own, since leaders on many machines
// write them.
#pragma once

#include "jobspec/api/records.h"

namespace muster {

class ExcludedNodes {
 public:
  explicit ExcludedNodes(const fs::path& home) : folder_(home / "nodes") {}
  // Nothing if the job's directory is in no home.
  static std::optional<ExcludedNodes> of_job(const fs::path& directory);

  // The latest first, and none that has expired.
  [[nodiscard]] std::vector<ExcludedNode> list(Timestamp time) const;
  void add(const ExcludedNode& node) const;
  void forget(const std::string& name) const;

 private:
  [[nodiscard]] fs::path file_of(const std::string& name) const;

  fs::path folder_;
};

Event event_of_avoiding(const Strings& nodes);

}  // namespace muster

// Which nodes a job asks Slurm for. Only Slurm knows what a partition, a constraint and a
// reservation leave, so it is asked, with `sbatch --test-only`.
#pragma once

#include "common/os/environment.h"
#include "jobspec/api/job.h"

namespace muster {

struct Avoidance {
  Strings nodes;     // of those that were asked for
  std::string list;  // for --exclude, with the job's own
};

class NodeChoice {
 public:
  // `own` is what the job excludes already. `clusters` is as for --clusters.
  NodeChoice(const JobSpec& spec, std::string own, Environment environment,
             std::string clusters = {});

  // As many as leave the job able to run, the earlier ones first.
  [[nodiscard]] Avoidance avoid(const std::vector<ExcludedNode>& excluded) const;
  // Whether the job could have all of its nodes and spares even after some are lost.
  [[nodiscard]] bool has_room_to_spare(const Avoidance& avoidance) const;

 private:
  [[nodiscard]] Avoidance avoiding(Strings nodes) const;
  [[nodiscard]] bool fits(int nodes, const Avoidance& avoidance) const;

  const JobSpec& spec_;
  std::string own_;
  Environment environment_;
  std::string clusters_;
};

}  // namespace muster

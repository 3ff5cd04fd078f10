#include "backends/backend.h"

namespace muster {

std::unique_ptr<Backend> make_local_backend(const BackendContext& context);

namespace {

// To its own home, a host's part of the job is a local job of one node.
class HostsBackend : public Backend {
 public:
  explicit HostsBackend(const BackendContext& context) : local_(make_local_backend(context)) {}

  [[nodiscard]] Problems check(const JobSpec& spec, const Environment& environment) const override {
    JobSpec part = spec;
    part.nodes = 1;
    part.spare_nodes.reset();
    return local_->check(part, environment);
  }

  JobHandle submit(const Submission& submission) override { return local_->submit(submission); }

  Observation observe(const JobDirectory& directory, const JobRecord& job) override {
    return local_->observe(directory, job);
  }

 private:
  std::unique_ptr<Backend> local_;
};

}  // namespace

std::unique_ptr<Backend> make_hosts_backend(const BackendContext& context) {
  return std::make_unique<HostsBackend>(context);
}

}  // namespace muster

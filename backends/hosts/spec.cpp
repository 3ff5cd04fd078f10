#include "backends/hosts/spec.h"

#include <algorithm>

#include "jobspec/api/backend_definition.h"

namespace muster {
namespace {

class HostsSection : public SpecSection {
 public:
  [[nodiscard]] const Type& type() const override { return section_type<HostsSpec>(); }

  void check(const JobSpec& spec, Problems& problems) const override {
    if (spec.backend != BackendKind(hosts_definition())) return;
    const HostsSpec& hosts = hosts_of(spec);
    try {
      if (const Endpoint first = hosts.first_host(); first.port == 0) {
        problems.push_back({"spec.hosts.endpoint", "the other hosts could not find port 0",
                            "choose a port, such as 29400"});
      } else if (!is_host_name(first.host)) {
        problems.push_back({"spec.hosts.endpoint",
                            Value(first.host).describe() + " is not the name of a host",
                            "give the first host's name or address"});
      }
    } catch (const Error& error) {
      problems.push_back({"spec.hosts.endpoint", error.what(), error.fix()});
    }
    if (const int count = spec.nodes_with_spares(); hosts.node_rank >= count) {
      problems.push_back({"spec.hosts.nodeRank",
                          formatted("the job has only {}", counted(count, "node")),
                          formatted("number them from 0 to {}, or raise --nnodes", count - 1),
                          {},
                          {"spec.nodes"}});
    }
  }

  void check_sweep(const SweepSpec& spec, Problems& problems) const override {
    if (spec.job.backend != BackendKind(hosts_definition())) return;
    problems.push_back({"spec.job.backend", "a sweep cannot be started on each host",
                        "run it once, on another backend"});
  }

  // Each host has an id of its own for the job, and this must be the same on all.
  void set_rank_variables(const JobSpec& spec, Environment& environment) const override {
    environment["TORCHELASTIC_RUN_ID"] = hosts_of(spec).id;
  }
};

}  // namespace

Type HostsSpec::describe() {
  using S = HostsSpec;
  return record<S>(
      "Hosts", "What applies when the job is started on each of its hosts, as with torchrun.",
      {field("endpoint", &S::endpoint,
             "`HOST:PORT`, where the first host listens. The port is by default 29500 with "
             "`nodeRank`, and 29400 without."),
       field("nodeRank", &S::node_rank,
             "This host's number, from 0. By default, hosts are numbered as they come.")
           .between(0, kMaxRanks),
       field("isFirst", &S::is_first,
             "Without `nodeRank`: whether this is the first host. By default it is if `endpoint` "
             "names it."),
       field("id", &S::id, "The same on all hosts. It keeps those of other jobs out.")});
}

bool is_host_name(std::string_view text) {
  const auto is_allowed = [](unsigned char it) {
    return std::isalnum(it) != 0 || it == '.' || it == '-' || it == '_' || it == ':';
  };
  return !text.empty() && text.size() <= 253 && text[0] != '-' &&
         std::ranges::all_of(text, is_allowed);
}

const BackendDefinition& hosts_definition() {
  static const HostsSection section;
  static const BackendDefinition definition{
      "hosts", "several hosts", {.shares_files = true, .joins_peers = true}, &section};
  return definition;
}

}  // namespace muster

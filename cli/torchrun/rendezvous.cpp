#include "cli/torchrun/rendezvous.h"

#include <algorithm>

#include "backends/hosts/spec.h"

namespace muster {
namespace {

// As under srun, which has done the starting on each node already.
bool is_in_a_step() {
  return std::ranges::any_of(registered_backends(), [](BackendKind backend) {
    const auto allocation = backend.allocation_in(current_environment());
    return allocation && allocation->holds_this_node;
  });
}

void add_rendezvous_settings(const std::string& text, std::vector<Override>& overrides,
                             std::string& notes) {
  for (const std::string& pair : split(text, ',')) {
    const auto equals = pair.find('=');
    const std::string key(trim(pair.substr(0, equals)));
    const std::string value(equals == std::string::npos ? "" : trim(pair.substr(equals + 1)));
    const auto add = [&](const char* field, Value to) {
      overrides.push_back(Override::of_flag("--rdzv-conf " + key, field, std::move(to)));
    };
    if (key == "timeout" || key == "join_timeout") {
      add("spec.failurePolicy.startTimeout", value + "s");
    } else if (key == "is_host") {
      const std::string word = lowercase(value);
      add("spec.hosts.isFirst", contains(Strings{"1", "true", "t", "yes", "y"}, word) ? Value(true)
                                : contains(Strings{"0", "false", "f", "no", "n"}, word)
                                    ? Value(false)
                                    : Value(value));
    } else {
      notes += formatted("muster: --rdzv-conf {} has no effect\n", printable(key));
    }
  }
}

}  // namespace

std::optional<BackendKind> backend_for_each_host(const JobSpec& spec, const FlagLookup& given) {
  const BackendKind hosts(hosts_definition());
  const Capabilities& backend = spec.backend.capabilities();
  if (backend.joins_peers) return hosts;
  const auto rank = given("--node-rank");
  const std::string endpoint = given("--rdzv-endpoint").value_or("");
  // Port 0 is for a job that no other host has to find.
  const bool says_where =
      !given("--standalone") &&
      (rank || given("--master-addr") || (!endpoint.empty() && !endpoint.ends_with(":0")));
  if (says_where && spec.nodes > 1 && (backend.runs_here || is_in_a_step())) return hosts;

  const auto tasks = parse_integer(setting("SLURM_STEP_NUM_TASKS").value_or(""));
  if (given("--nnodes") && spec.nodes > 1 && tasks > 1) {
    throw Error(ErrorKind::Usage, "--nnodes: srun has started muster once for each task",
                "add --rdzv-endpoint HOST:PORT, with the first node's name; or leave out srun, "
                "since one `muster run` in the batch script starts all nodes");
  }
  if (!says_where || rank.value_or("0") == "0") return std::nullopt;
  if (spec.nodes == 1) {
    throw Error(ErrorKind::Usage,
                formatted("--node-rank {}: the job has one node", printable(*rank)),
                "give the number of hosts in --nnodes");
  }
  throw Error(
      ErrorKind::Usage,
      formatted("--node-rank: on `{}`, one command starts all nodes", name_of(spec.backend)),
      formatted("leave it out; or, to run this line on each host, add --backend {}",
                name_of(hosts)));
}

std::vector<Override> rendezvous_overrides(const FlagLookup& given, std::string& notes) {
  std::vector<Override> overrides{
      Override::of_flag("--nnodes", "spec.backend", name_of(BackendKind(hosts_definition())))};
  const auto add = [&](const char* flag, const std::string& field, Value value) {
    overrides.push_back(Override::of_flag(flag, "spec.hosts." + field, std::move(value)));
  };
  const auto kind = given("--rdzv-backend");
  if (kind && kind != "c10d" && kind != "static") {
    throw Error(ErrorKind::Usage,
                formatted("--rdzv-backend {}: muster has only c10d and static", printable(*kind)),
                "use c10d, with one of the job's own hosts as --rdzv-endpoint");
  }
  const auto address = given("--master-addr"), port = given("--master-port");
  const std::string endpoint = given("--rdzv-endpoint").value_or("");
  if (!endpoint.empty()) {
    add("--rdzv-endpoint", "endpoint", endpoint);
  } else if (address || port) {
    std::string host = address.value_or(kDefaultMasterAddr);
    if (contains(host, ":") && !host.starts_with('[')) host = "[" + host + "]";
    add("--master-addr and --master-port", "endpoint", port ? host + ":" + *port : host);
  }
  // torchrun passes over it with c10d, so lines that give every host 0 are common.
  const auto rank = given("--node-rank");
  if (kind != "c10d" && (rank || kind || (endpoint.empty() && address)))
    add("--node-rank", "nodeRank", Value::plain(rank.value_or("0")));
  if (kind == "c10d" && rank.value_or("0") != "0")
    notes += "muster: --node-rank has no effect with c10d, which numbers hosts as they come\n";
  if (const auto id = given("--rdzv-id")) add("--rdzv-id", "id", *id);
  add_rendezvous_settings(given("--rdzv-conf").value_or(""), overrides, notes);
  return overrides;
}

}  // namespace muster

#include "cli/doctor/access.h"

#include <unistd.h>

#include "backends/kubernetes/api.h"
#include "backends/slurm/commands.h"
#include "backends/slurm/spec.h"
#include "controller/home/job_store.h"
#include "store/private_home.h"

namespace muster {
namespace {

bool may(KubernetesApi& api, const char* verb, Value attributes) {
  attributes["verb"] = verb;
  const auto answer = api.create(
      "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
      Value::map({{"apiVersion", "authorization.k8s.io/v1"},
                  {"kind", "SelfSubjectAccessReview"},
                  {"spec", Value::map({{"resourceAttributes", std::move(attributes)}})}}));
  return answer && answer->get("status").get("allowed").text == "true";
}

}  // namespace

Finding attempt(const std::string& name, const std::string& usual_fix,
                const std::function<std::string()>& check) {
  try {
    return {name, Health::Ok, check()};
  } catch (const InvalidDocument& invalid) {
    const Problem& first = invalid.problems().at(0);
    return {name, Health::Failed, first.what, first.fix.empty() ? usual_fix : first.fix};
  } catch (const Error& error) {
    return {name, Health::Failed, error.what(), error.fix().empty() ? usual_fix : error.fix()};
  }
}

Finding check_installation() {
  return attempt("muster", "set MUSTER_HOME to a folder of your own", [] {
    constexpr const char* kReinstall = "install muster again; its programs must stay side by side";
    if (access(agent_program().c_str(), X_OK) != 0)
      throw Error(ErrorKind::System, agent_program() + " is missing", kReinstall);
    const std::string agent(trim(capture({.command = {agent_program(), "--version"}}, 30s).output));
    if (agent != "muster-agent " + version())
      throw Error(ErrorKind::System, formatted("{} is `{}`", agent_program(), agent), kReinstall);
    const fs::path home = default_home();
    check_private(home);
    make_directories(home);
    if (access(home.c_str(), W_OK) != 0) throw system_error("write " + home.string());
    return formatted("{}, with its jobs in {}", version(), home.string());
  });
}

Finding check_slurm(const JobSpec& spec) {
  return attempt("Slurm", "ask the cluster's administrators", [&] {
    const std::string release(trim(run_slurm(Strings{"sinfo", "--version"})));
    const Strings wanted = split(slurm_of(spec).partition, ',');
    Strings open;
    for (const auto& line : split(trim(run_slurm(Strings{"sinfo", "-h", "-o", "%R %a"})), '\n')) {
      if (line.ends_with(" up")) open.push_back(line.substr(0, line.find(' ')));
    }
    if (open.empty()) throw Error(ErrorKind::Unavailable, "no partition is up");
    for (const auto& partition : wanted) {
      if (contains(open, partition)) continue;
      throw Error(ErrorKind::Usage, formatted("there is no partition `{}` that is up", partition),
                  "set `slurm.partition` to one of " + join(open, ", "));
    }
    return formatted("{} answers; its partitions are {}", release, join(open, ", "));
  });
}

Finding check_kubernetes(const ClusterOptions& cluster, const std::string& name_space) {
  return attempt("Kubernetes", "check that `kubectl version` reaches the cluster", [&] {
    KubernetesApi api(find_cluster(cluster.kubeconfig, cluster.context));
    const std::string where =
        cluster.name_space.value_or(name_space.empty() ? api.access().name_space : name_space);
    const std::string release = api.get("/version").value_or(Value()).get("gitVersion").text;
    if (!api.get(kJobs.root)) {
      throw Error(
          ErrorKind::NotFound, "the cluster has no TrainingJob resource",
          "install the chart: helm install muster charts/muster -n muster --create-namespace");
    }
    const Value jobs =
        Value::map({{"namespace", where}, {"group", "muster.dev"}, {"resource", kJobs.plural}});
    const Value logs =
        Value::map({{"namespace", where}, {"resource", kPods.plural}, {"subresource", "log"}});
    if (!may(api, "create", jobs) || !may(api, "get", logs)) {
      throw Error(ErrorKind::Forbidden,
                  formatted("you may not both create TrainingJobs and read logs in `{}`", where),
                  "choose another with --namespace, or ask for the `edit` role there");
    }
    return formatted("{} at {}; you may run jobs in `{}`", release, api.access().server.text(),
                     where);
  });
}

}  // namespace muster

#include "controller/operator/operator.h"

#include "cli/commands/commands.h"
#include "cli/commands/tls_choice.h"
#include "cli/service_choice.h"
#include "common/doc/yaml.h"

namespace muster {
namespace {

Value load_pod_template(const std::string& path) {
  const auto text = read_file(path);
  if (!text) throw Error(ErrorKind::Usage, path + " does not exist", "name a file in YAML");
  Problems problems;
  Value pod_template = parse_yaml(*text, path, problems);
  if (problems.empty()) problems = problems_of_template(pod_template);
  if (problems.empty()) return pod_template;
  const Problem& first = problems.front();
  throw Error(ErrorKind::Usage, formatted("{}: {}: {}", path, first.field, first.what), first.fix);
}

class OperatorCommand : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all =
        cluster_options(cluster_, "Act on this namespace alone (default: all)");
    all.insert(
        all.end(),
        {{"--listen", &listen_, "For the REST API, probes and metrics (default: 127.0.0.1:8470)",
          "HOST:PORT"},
         {"--report-to", &report_to_,
          "How pods reach it. Without this, only jobs' endings are known", "URL"},
         {"--lease", &lease_, "Replicas that share this name elect one to act (default: muster)",
          "NAME"},
         {"--agent-image", &agent_image_, "The image that holds muster-agent", "IMAGE"},
         {"--train-image", &train_image_, "The default image of `runtime` jobs", "IMAGE"},
         {"--image-pull-policy", &pull_policy_, "For those two", "POLICY"},
         {"--gpu-resource", &gpu_resource_, "What pods ask for (default: nvidia.com/gpu)", "NAME"},
         {"--pod-template", &pod_template_, "A pod template in YAML, under each job's own", "FILE"},
         {"--max-measured-jobs", &most_measured_,
          "How many jobs have series of their own in /metrics (default: 500)", "COUNT"}});
    return tls_.options(std::move(all));
  }

  int run() override {
    const PodSettings usual;
    if (report_to_ && Url::parse(*report_to_).scheme != "http") {
      throw Error(ErrorKind::Usage, "leaders report over plain HTTP, signed",
                  "give --report-to an http:// URL");
    }
    const std::int64_t most_measured = parse_integer(most_measured_.value_or("500")).value_or(-1);
    if (most_measured < 0)
      throw Error(ErrorKind::Usage, "--max-measured-jobs is not a count", "give 0 or more");
    run_operator({.access = find_cluster(cluster_.kubeconfig, cluster_.context),
                  .watch_namespace = cluster_.name_space.value_or(""),
                  .lease = lease_.value_or("muster"),
                  .listen = Endpoint::parse(listen_.value_or("127.0.0.1:8470")),
                  .report_to = report_to_.value_or(""),
                  .pods = {agent_image_.value_or(usual.agent_image),
                           train_image_.value_or(usual.train_image),
                           pull_policy_.value_or(usual.pull_policy),
                           gpu_resource_.value_or(usual.gpu_resource)},
                  .default_template = pod_template_ ? load_pod_template(*pod_template_) : Value(),
                  .most_measured_jobs = static_cast<std::size_t>(most_measured),
                  .tls = tls_.load()});
  }

 private:
  ClusterOptions cluster_;
  TlsChoice tls_;
  std::optional<std::string> listen_, report_to_, lease_, agent_image_, train_image_, pull_policy_,
      gpu_resource_, pod_template_, most_measured_;
};

}  // namespace

std::unique_ptr<Command> operator_command() { return std::make_unique<OperatorCommand>(); }

}  // namespace muster

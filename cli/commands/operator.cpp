#include "controller/operator/operator.h"

#include "cli/commands/commands.h"
#include "cli/commands/tls_choice.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

class OperatorCommand : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all =
        cluster_options(cluster_, "Act on this namespace alone (default: all)");
    all.insert(all.end(),
               {{"--listen", &listen_,
                 "For the REST API, probes and metrics (default: 127.0.0.1:8470)", "HOST:PORT"},
                {"--report-to", &report_to_,
                 "How pods reach it. Without this, only jobs' endings are known", "URL"},
                {"--lease", &lease_,
                 "Replicas that share this name elect one to act (default: muster)", "NAME"},
                {"--agent-image", &agent_image_, "The image that holds muster-agent", "IMAGE"},
                {"--train-image", &train_image_, "The default image of `runtime` jobs", "IMAGE"},
                {"--image-pull-policy", &pull_policy_, "For those two", "POLICY"},
                {"--gpu-resource", &gpu_resource_, "What pods ask for (default: nvidia.com/gpu)",
                 "NAME"}});
    return tls_.options(std::move(all));
  }

  int run() override {
    const PodSettings usual;
    if (report_to_ && Url::parse(*report_to_).scheme != "http") {
      throw Error(ErrorKind::Usage, "leaders report over plain HTTP, signed",
                  "give --report-to an http:// URL");
    }
    run_operator({.access = find_cluster(cluster_.kubeconfig, cluster_.context),
                  .watch_namespace = cluster_.name_space.value_or(""),
                  .lease = lease_.value_or("muster"),
                  .listen = Endpoint::parse(listen_.value_or("127.0.0.1:8470")),
                  .report_to = report_to_.value_or(""),
                  .pods = {agent_image_.value_or(usual.agent_image),
                           train_image_.value_or(usual.train_image),
                           pull_policy_.value_or(usual.pull_policy),
                           gpu_resource_.value_or(usual.gpu_resource)},
                  .tls = tls_.load()});
  }

 private:
  ClusterOptions cluster_;
  TlsChoice tls_;
  std::optional<std::string> listen_, report_to_, lease_, agent_image_, train_image_, pull_policy_,
      gpu_resource_;
};

}  // namespace

std::unique_ptr<Command> operator_command() { return std::make_unique<OperatorCommand>(); }

}  // namespace muster

#include <csignal>
#include <cstdlib>

#include "backends/backend_worker.h"
#include "backends/kubernetes/log_sender.h"
#include "backends/kubernetes/pod_output.h"
#include "backends/kubernetes/pod_platform.h"
#include "backends/kubernetes/pod_user.h"
#include "backends/staging/shipment.h"
#include "common/http/client.h"
#include "common/http/signature.h"
#include "common/os/signals.h"
#include "jobspec/plan/path_pattern.h"
#include "worker/agent/agent.h"
#include "worker/agent/job_files.h"
#include "worker/leader/notifier.h"

namespace muster {
namespace {

// Paths in a job on Kubernetes are the container's, and start at the image's working directory.
void resolve_paths(JobSpec& spec) {
  const auto resolve = [](std::string& path) {
    path = fs::absolute(path.empty() ? "." : path).lexically_normal();
    if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  };
  resolve(spec.working_dir);
  if (!spec.checkpoint_dir.empty()) resolve(spec.checkpoint_dir);
  if (!spec.runtime) return;
  if (!spec.runtime->data.starts_with("${")) resolve(spec.runtime->data);
  std::string& model = spec.runtime->model;
  if (!model.starts_with("${") && is_model_file(model)) resolve(model);
}

// Returns what the user should be told, if anything.
std::string unpack_shipment(LaunchPlan& plan) {
  JobSpec& spec = plan.job.spec;
  // Before the working directory changes: the operator has judged it from the container's.
  if (!spec.checkpoint_dir.empty())
    spec.checkpoint_dir = fs::absolute(spec.checkpoint_dir).lexically_normal();
  std::string archive;
  for (const std::string& name : list_directory(kPodShipmentFolder)) {
    // The others are the kubelet's own.
    if (!name.starts_with('.')) archive += read_or_empty(fs::path(kPodShipmentFolder) / name);
  }
  if (!archive.empty()) return set_out_shipment(archive, plan.dir, plan.id, spec);
  if (!spec.config_file) return {};
  throw Error(ErrorKind::Usage,
              "`configFile` is read on the submitter's machine, and was not shipped",
              "submit the job with `muster submit --backend kubernetes`");
}

// On the host's network the kernel chooses the leader's port, and the operator passes it on.
int ask_for_leader_port(const LaunchPlan& plan, int launch, const std::string& token) {
  if (plan.controller.empty()) {
    throw Error(ErrorKind::Usage, "a hostNetwork job of several nodes needs to reach the operator",
                "start the operator with --report-to");
  }
  Signals stop({SIGTERM, SIGINT});
  const auto client = make_beast_client(Url::parse(plan.controller), 5s);
  std::string trouble = "the leader has not reported";
  const Instant deadline = now() + pod_leader_address(plan.job.spec, {}, 0).patience;
  for (const Pacer pacer(2s); now() < deadline && stop.take().empty();
       sleep_for(std::max<Duration>(pacer.pause(), 100ms))) {
    try {
      HttpRequest request{"GET", formatted("/v1/jobs/{}/leader", plan.id)};
      sign(request, token);
      const Value answer = parse_json(client->send(request).body);
      if (parse_integer(answer.get("launch").text) == launch)
        return Leaf<int>::read(answer.get("port"));
    } catch (const Error& error) {
      trouble = error.what();
    }
  }
  throw Error(ErrorKind::Unavailable,
              "the operator did not say where the leader listens: " + trouble,
              "check that pods on the host's network can reach the operator's Service");
}

void leave_verdict(const LaunchPlan& plan, int launch, Verdict verdict) {
  LaunchReport report{.launch = launch, .status = {}};
  report.status.id = plan.id;
  report.status.end(Outcome::failure(std::move(verdict)), wall_clock());
  leave_termination_message(report);
}

// Whoever may mount the volume is to read these, so they are not private as muster's folders are.
void prepare_storage(const JobDirectory& directory, const fs::path& storage) {
  std::error_code left_to_the_agent;
  fs::create_directories(storage / "checkpoints", left_to_the_agent);
  fs::create_directories(storage / "logs", left_to_the_agent);
  fs::create_directory_symlink(storage / "logs", directory.path() / kStoredLogs, left_to_the_agent);
}

// The operator sees only the spec, and the script is in the image or in Secrets.
std::optional<Verdict> refuse_saving_script(const JobSpec& spec) {
  constexpr std::size_t kLargestScript = 1 << 20;
  for (const fs::path& file : files_run_by(spec)) {
    if (!names_checkpoint_dir(read_or_empty(file, kLargestScript))) continue;
    return Verdict{.reason = Reason::LaunchFailed,
                   .message = formatted("{} would save into a folder that is lost with its pod, "
                                        "since the job has no storage.",
                                        file.string()),
                   .hint = sentence(kStorageFix)};
  }
  return std::nullopt;
}

// What runs in the pod does not inherit it.
LaunchPlan take_plan() {
  auto plan = from_value<LaunchPlan>(parse_versioned(setting("MUSTER_PLAN").value_or("")));
  unsetenv("MUSTER_PLAN");
  return plan;
}

// The main process of a job's pod: the leader in the first, and an agent in each other.
class PodCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"--launch", &launch_, "The launch's number", "N"},
            {"--index", &index_, "This node's number, from 0", "N"},
            {"--token", &token_file_, "The job's token", "FILE"},
            {"--host-network", &pod_.host_network, "Take ports from the kernel"},
            {"--storage", &storage_, "The job's folder on its volume", "DIR"},
            {"--keep-log", &kept_log_limit_, "How much of its log the operator keeps", "BYTES"},
            {"--no-storage", &pod_.lacks_storage, "Refuse a script that would save checkpoints"}};
  }

  int run() override {
    const int launch = launch_.value_or(1);
    const LaunchPlan plan = take_plan();
    pod_.name = setting("MASTER_ADDR").value_or("localhost");
    const std::string token = read_token(token_file_);
    const JobDirectory directory(plan.dir);
    make_directories(directory.launch(launch).path());
    replace_file(directory.token(), token);
    if (storage_) prepare_storage(directory, *storage_);
    const int node = index_.value_or(0);
    const LogSender sender{plan, token, node, static_cast<std::size_t>(kept_log_limit_.value_or(0)),
                           storage_};
    print(log_heading(launch, node) + "\n");
    sender.send_earlier_than(launch);
    PodOutput output;
    int code = kExitFailure;
    try {
      code = run_node(plan, launch, node, token);
    } catch (const std::exception& error) {
      print_error("muster-agent: " + explain(error) + "\n");
    }
    KeptLog log = sender.log_of(launch);
    output.finish(log, sender.limit);
    sender.send(std::move(log));
    return code;
  }

 private:
  [[nodiscard]] int run_node(LaunchPlan plan, int launch, int node,
                             const std::string& token) const {
    if (auto refusal = prepare_node(plan, launch, node)) {
      print_error(formatted("muster: {} {}\n", refusal->message, refusal->hint));
      leave_verdict(plan, launch, std::move(*refusal));
      return kExitFailure;
    }
    return node > 0 ? follow_leader(plan, launch, node, token) : lead_in_pod(plan, launch, pod_);
  }

  // Returns why the job cannot run.
  std::optional<Verdict> prepare_node(LaunchPlan& plan, int launch, int node) const {
    JobSpec& spec = plan.job.spec;
    try {
      settle_in_as_any_user(plan.dir);
      spec.checkpoint_dir = checkpoint_dir_for(spec, plan.id);
      if (const std::string note = unpack_shipment(plan); !note.empty() && node == 0)
        print("[muster] " + note + "\n");
      resolve_paths(spec);
    } catch (const std::exception& error) {
      return Verdict{.reason = Reason::LaunchFailed,
                     .message = sentence(error.what()),
                     .hint = sentence(fix_of(error))};
    }
    const bool may_refuse = pod_.lacks_storage && launch == 1 && node == 0;
    return may_refuse ? refuse_saving_script(spec) : std::nullopt;
  }

  [[nodiscard]] int follow_leader(const LaunchPlan& plan, int launch, int node,
                                  const std::string& token) const {
    const LaunchDirectory directory = JobDirectory(plan.dir).launch(launch);
    try {
      const int port =
          pod_.host_network ? ask_for_leader_port(plan, launch, token) : kPodLeaderPort;
      write_record(directory.leader_address(), pod_leader_address(plan.job.spec, pod_.name, port));
    } catch (const Error& error) {
      leave_verdict(plan, launch,
                    {.reason = Reason::Unreachable,
                     .message = sentence(error.what()),
                     .hint = sentence(error.fix())});
      throw;
    }
    const int code = run_agent({.job_dir = plan.dir, .launch = launch, .node = node, .leader = {}});
    const auto note = read_record<NodeNote>(directory.node_note(node));
    if (note && note->verdict) leave_verdict(plan, launch, *note->verdict);
    return code;
  }

  std::optional<int> launch_, index_, kept_log_limit_;
  std::string token_file_;
  std::optional<std::string> storage_;
  LeaderPod pod_;
};

// See notifier_pod.h.
class NotifyEndingCommand : public Command {
 public:
  std::vector<Option> options() override { return {}; }

  int run() override {
    LaunchPlan plan = take_plan();
    make_directories(JobDirectory(plan.dir).launch(1).path());
    try {
      settle_in_as_any_user(plan.dir);
      unpack_shipment(plan);
      resolve_paths(plan.job.spec);
    } catch (const std::exception& error) {
      // That may be why the job failed, and a webhook needs none of it.
      print_error("muster-agent: " + explain(error) + "\n");
    }
    JobStatus status = plan.job.status.value();
    status.dir = plan.dir;
    Notifier notifier(plan, 1);
    notifier.take_as_known(status);
    notifier.observe(status);
    notifier.await_senders();
    return 0;
  }
};

// So that the user's image needs nothing of ours.
class InstallCommand : public Command {
 public:
  std::vector<Option> options() override { return {{"PATH", &path_, "Where to"}}; }

  int run() override {
    fs::copy_file(own_program_path(), path_, fs::copy_options::overwrite_existing);
    fs::permissions(path_, static_cast<fs::perms>(0755));
    return 0;
  }

 private:
  std::string path_;
};

// For `keepBest`, in an image that may have no `rm`. Links are not followed.
class RemoveCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"PATH", &path_, "A folder"}, {"--also", &also_, "Another, if it can be", "PATH"}};
  }

  int run() override {
    fs::remove_all(path_);
    std::error_code still_in_use;
    if (also_) fs::remove_all(*also_, still_in_use);
    return 0;
  }

 private:
  std::string path_;
  std::optional<std::string> also_;
};

class PodWorker : public BackendWorker {
 public:
  std::vector<Subcommand> commands() override {
    return {{"pod", "Be the main process of a job's pod", pod_},
            {"notify-ending", "Tell of a job that the operator has ended", notify_ending_},
            {"install", "Copy this program", install_},
            {"remove", "Delete a trial's checkpoints", remove_}};
  }

  // What Kubernetes was asked to put in the pod.
  void check_node(const JobSpec& spec, const Environment& environment,
                  Strings& gpus) const override {
    for (const auto& name : spec.pass_env) {
      if (environment.contains(name)) continue;
      throw Error(ErrorKind::Usage, formatted("{} is in `passEnv`, and is not set", name),
                  "give it to the `worker` container in `kubernetes.podTemplate`, from a Secret");
    }
    // The device plugin's GPUs are numbered from 0, whether or not the image can list them.
    if (!gpus.empty() || environment.contains("CUDA_VISIBLE_DEVICES")) return;
    for (int gpu = 0; gpu < spec.gpus_per_node(); ++gpu) gpus.push_back(std::to_string(gpu));
  }

  [[nodiscard]] std::string machine_name() const override {
    return setting(kMachineVariable).value_or("");
  }

  [[nodiscard]] bool is_evicted_by_signals() const override { return true; }

  [[nodiscard]] std::optional<std::string> hint_for_checkpoint_dir() const override {
    return "Unless it runs as root, a pod needs `securityContext.fsGroup` in "
           "`kubernetes.podTemplate` to write to a new volume.";
  }

 private:
  PodCommand pod_;
  NotifyEndingCommand notify_ending_;
  InstallCommand install_;
  RemoveCommand remove_;
};

}  // namespace

BackendWorker& kubernetes_worker() {
  static PodWorker worker;
  return worker;
}

}  // namespace muster

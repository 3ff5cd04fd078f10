#include "worker/pod.h"

#include <csignal>
#include <cstdlib>

#include "common/command_line.h"
#include "common/http/client.h"
#include "common/http/signature.h"
#include "common/os/signals.h"
#include "jobspec/load/paths.h"
#include "worker/agent/agent.h"
#include "worker/agent/job_files.h"
#include "worker/leader/pod_platform.h"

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

// The operator sees only the spec, and the script is in the image.
std::optional<Verdict> refuse_saving_script(const JobSpec& spec) {
  constexpr std::size_t kLargestScript = 1 << 20;
  for (const fs::path& file : files_run_by(spec)) {
    try {
      if (!names_checkpoint_dir(read_file(file, kLargestScript).value_or(""))) continue;
    } catch (const Error&) {
      continue;
    }
    return Verdict{.reason = Reason::LaunchFailed,
                   .message = formatted("{} would save into a folder that is lost with its pod, "
                                        "since the job has no storage.",
                                        file.string()),
                   .hint = sentence(kStorageFix)};
  }
  return std::nullopt;
}

int follow_leader(const LaunchPlan& plan, const PodOptions& options, const std::string& master,
                  const std::string& token) {
  const LaunchDirectory launch = JobDirectory(plan.dir).launch(options.launch);
  try {
    const int port =
        options.host_network ? ask_for_leader_port(plan, options.launch, token) : kPodLeaderPort;
    write_record(launch.leader_address(), pod_leader_address(plan.job.spec, master, port));
  } catch (const Error& error) {
    leave_verdict(plan, options.launch,
                  {.reason = Reason::Unreachable,
                   .message = sentence(error.what()),
                   .hint = sentence(error.fix())});
    throw;
  }
  const int code = run_agent(
      {.job_dir = plan.dir, .launch = options.launch, .node = options.node, .leader = {}});
  const auto note = read_record<NodeNote>(launch.node_note(options.node));
  if (note && note->verdict) leave_verdict(plan, options.launch, *note->verdict);
  return code;
}

}  // namespace

int run_pod(const PodOptions& options) {
  auto plan = from_value<LaunchPlan>(parse_versioned(setting("MUSTER_PLAN").value_or("")));
  unsetenv("MUSTER_PLAN");
  const std::string master = setting("MASTER_ADDR").value_or("localhost");
  const std::string token = read_token(options.token_file);
  const JobDirectory directory(plan.dir);
  make_directories(directory.launch(options.launch).path());
  replace_file(directory.token(), token);
  if (!options.storage.empty()) prepare_storage(directory, options.storage);
  if (options.node > 0) return follow_leader(plan, options, master, token);
  plan.job.spec.checkpoint_dir = checkpoint_dir_for(plan.job.spec, plan.id);
  resolve_paths(plan.job.spec);
  const bool may_refuse = options.lacks_storage && options.launch == 1;
  if (auto refusal = may_refuse ? refuse_saving_script(plan.job.spec) : std::nullopt) {
    print_error(formatted("muster: {} {}\n", refusal->message, refusal->hint));
    leave_verdict(plan, options.launch, std::move(*refusal));
    return kExitFailure;
  }
  return lead(plan, {.launch = options.launch,
                     .lifeline = {},
                     .pod = PodFacts{master, options.host_network, options.lacks_storage}});
}

void install_self(const std::string& path) {
  fs::copy_file(own_program_path(), path, fs::copy_options::overwrite_existing);
  fs::permissions(path, static_cast<fs::perms>(0755));
}

}  // namespace muster

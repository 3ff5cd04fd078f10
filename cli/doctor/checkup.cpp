#include "cli/doctor/checkup.h"

#include <algorithm>
#include <csignal>

#include "cli/embedded.h"
#include "common/doc/codec.h"

namespace muster {
namespace {

constexpr Duration kTimeLimit = 10min;
constexpr Duration kBeforeSayingWhy = 5s;
constexpr Duration kTimeForTheOperator = 30s;
constexpr Duration kTimeToStop = 30s;

std::string python_of(const JobSpec& spec) {
  fs::path program = spec.command.empty() ? "" : spec.command[0];
  const std::string name = program.filename();
  if (name.starts_with("python")) return program;
  // A launcher is installed beside its Python.
  const bool is_launcher = contains(Strings{"torchrun", "accelerate", "deepspeed"}, name);
  return is_launcher ? program.replace_filename("python3") : "python3";
}

// A rank's parent is its agent, wherever that was put. Every rank asks it, because the first to
// fail ends the others.
std::string script_for(const std::string& python) {
  const Finding missing{
      "Python", Health::Failed, formatted("`{}` is not on the PATH", python),
      "activate your environment, here or with --set setup='conda activate NAME'"};
  return formatted(
      "/proc/$PPID/exe examine\n"
      "command -v {0} >/dev/null || {{ printf '%s\\n' {1}; exit 1; }}\n"
      "exec {0} -c {2}\n",
      shell_quote(python),
      shell_quote(std::string(kFindingMark) + std::string(trim(to_json(missing)))),
      shell_quote(embedded_file("doctor.py")));
}

// Nodes that say the same share a finding.
void merge(std::vector<Finding>& all, Finding finding) {
  const auto same = std::ranges::find_if(
      all, [&](const Finding& it) { return it.check == finding.check && it.what == finding.what; });
  if (same == all.end()) return all.push_back(std::move(finding));
  for (auto& node : finding.nodes) {
    if (!contains(same->nodes, node)) same->nodes.push_back(std::move(node));
  }
}

std::vector<Finding> read_findings(Service& service, const std::string& id) {
  std::vector<Finding> findings;
  read_to_end(service.logs(DocumentKind::Job, id, {}), {[&](std::string_view lines) {
                for (const auto& line : split(lines, '\n')) {
                  const auto mark = line.find(std::string(kFindingMark) + "{");
                  // A rank that is killed may leave half a line.
                  if (mark == std::string::npos || !trim(line).ends_with("}")) continue;
                  merge(findings, from_json<Finding>(line.substr(mark + kFindingMark.size())));
                }
              }});
  const Strings order{"GPUs", "/dev/shm", "names", "Python", "PyTorch", "all-reduce"};
  std::ranges::stable_sort(findings, {}, [&](const Finding& it) {
    return std::ranges::find(order, it.check) - order.begin();
  });
  return findings;
}

bool was_interrupted(Signals& signals, Duration pause) {
  Poller poller;
  poller.watch(signals.fd(), [] {});
  poller.wait_until(now() + pause);
  return !signals.take().empty();
}

bool awaits_operator(const JobSpec& spec, const JobStatus& status) {
  return !spec.backend.capabilities().has_job_directory && !status.observed_generation;
}

// Returns why it was given up, if it was.
std::optional<Finding> await(Service& service, const JobSpec& spec, JobStatus& status,
                             Duration patience, Signals& signals) {
  const auto failure = [](std::string what, std::string fix) {
    return Finding{"all-reduce", Health::Failed, std::move(what), std::move(fix)};
  };
  std::string said;
  const Pacer pacer;
  for (const Instant started = now(); !is_final(status.phase);
       status = *service.get(DocumentKind::Job, status.id).job().status) {
    const Duration waited = now() - started;
    if (awaits_operator(spec, status) && waited >= std::min(patience, kTimeForTheOperator)) {
      return failure("no operator took the job up",
                     "check that its pod runs, and that it watches this namespace");
    }
    if (waited >= patience) {
      const std::string why =
          status.warnings.empty() ? status.message : status.warnings.back().message;
      return failure(formatted("it had not ended after {}: {}", format_duration(patience), why),
                     status.phase == Phase::Running
                         ? "check that the nodes reach each other on all ports; --set "
                           "env.NCCL_DEBUG=INFO says more"
                         : "ask for less, or wait longer with --timeout");
    }
    if (waited >= kBeforeSayingWhy && status.phase == Phase::Pending &&
        std::exchange(said, status.message) != status.message)
      print_error(formatted("muster: {}: {}\n", status.id, printable(said)));
    if (was_interrupted(signals, pacer.pause()))
      return failure("it was interrupted", "run `muster doctor` again");
  }
  return std::nullopt;
}

// A sum that is right says nothing of a GPU that was not used, or of a probe that saw nothing.
void add_warnings(const JobStatus& status, std::vector<Finding>& findings) {
  for (const Verdict& warning : status.warnings) {
    if (warning.reason != Reason::Unobserved && warning.reason != Reason::BadDevice) continue;
    findings.insert(std::ranges::find(findings, "all-reduce", &Finding::check),
                    {warning.reason == Reason::Unobserved ? "probe" : "devices", Health::Warning,
                     formatted("{}: {}", name_of(warning.reason), warning.message), warning.hint});
  }
}

Finding outcome_of(const JobStatus& status, const std::vector<Finding>& findings) {
  const bool is_explained = std::ranges::any_of(findings, [](const Finding& it) {
    return it.health == Health::Failed && (it.check == "Python" || it.check == "PyTorch");
  });
  if (is_explained)
    return {"all-reduce", Health::Failed, "it was not tried", "mend what failed above"};
  const std::string hint = status.verdict ? status.verdict->hint : "";
  return {
      "all-reduce", Health::Failed, status.verdict ? status.verdict->message : status.message,
      formatted("{}`muster why {}` has the evidence", hint.empty() ? "" : hint + " ", status.id)};
}

}  // namespace

void turn_into_checkup(TrainingJob& job) {
  const JobSpec given = std::move(job.spec);
  job.metadata = {.name = "doctor", .name_space = job.metadata.name_space};
  job.spec = {.shell = script_for(python_of(given)),
              .params = given.params,
              .backend = given.backend,
              .nodes = given.nodes,
              .ranks_per_node = given.ranks_per_node,
              .gpus_per_rank = given.gpus_per_rank,
              .gpu_visibility = given.gpu_visibility,
              .cpus_per_rank = given.cpus_per_rank,
              .memory_per_rank = given.memory_per_rank,
              .env = given.env,
              .pass_env = given.pass_env,
              .working_dir = given.working_dir,
              .setup = given.setup,
              .time_limit = std::min(given.time_limit.value_or(kTimeLimit), kTimeLimit),
              .failure_policy = {.max_disruptions = 0, .grace_period = 5s},
              .sections = given.sections,
              .snapshot = false,
              .copy_limit = given.copy_limit};
  std::erase_if(job.spec.env,
                [](const auto& it) { return contains(it.second, "${job.configFile}"); });
}

std::vector<Finding> run_checkup(Service& service, const LoadedJob& job, Duration patience,
                                 Signals& signals) {
  const JobSpec& spec = job.job.spec;
  const Pipe lifeline = make_pipe();
  const SubmitOptions options{.environment = current_environment(),
                              .foreground = Foreground{lifeline.read.get(), false}};
  JobStatus status = *service.submit(job, options).job().status;
  const auto given_up = await(service, spec, status, patience, signals);
  std::vector<Finding> findings;
  if (status.start_time) findings = read_findings(service, status.id);
  add_warnings(status, findings);
  if (given_up) {
    service.cancel(DocumentKind::Job, status.id, true);
    if (!awaits_operator(spec, status)) await(service, spec, status, kTimeToStop, signals);
  }
  const bool has_sum = !findings.empty() && findings.back().check == "all-reduce";
  if (has_sum && findings.back().health == Health::Failed) return findings;
  if (has_sum && status.phase == Phase::Succeeded) {
    findings.back().nodes.clear();
    findings.back().what = formatted("{} on {}, {}", counted(spec.world_size(), "rank"),
                                     counted(spec.nodes, "node"), findings.back().what);
    return findings;
  }
  if (has_sum) findings.pop_back();
  findings.push_back(given_up.value_or(outcome_of(status, findings)));
  return findings;
}

}  // namespace muster

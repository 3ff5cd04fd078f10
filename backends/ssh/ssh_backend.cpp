#include <algorithm>
#include <mutex>

#include "backends/ssh/pull.h"
#include "backends/ssh/transfers.h"
#include "backends/staging/copies.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/code_copy.h"
#include "jobspec/plan/path_pattern.h"

namespace muster {
namespace {

using Verb = RemoteRequest::Verb;

constexpr Duration kLookAtMostEvery = 200ms;
constexpr Duration kLongestPause = 15s;
// In the job's directory. It is touched after each look that finds the job alive.
constexpr const char* kLastLook = "mirrored";

// All of this process's jobs on a host share one connection.
class Host {
 public:
  explicit Host(SshSpec spec) : spec_(std::move(spec)) {}

  // After a failure to connect, it fails at once for a while, so a list of jobs waits only once.
  template <class Call>
  auto with_link(const Call& call) {
    const std::lock_guard lock(mutex_);
    if (link_ && link_->is_open() && now() > used_at_ + 1s) {
      try {
        link_->ask({.verb = Verb::Hello});
      } catch (const Error&) {
        // It went while nobody used it, and a new one may do.
      }
    }
    if (!link_ || !link_->is_open()) connect();
    used_at_ = now();
    return call(*link_);
  }

 private:
  void connect() {
    if (failure_ && now() < retry_at_) throw Error(*failure_);
    try {
      link_.emplace(spec_);
      pause_ = 0s;
    } catch (const Error& error) {
      failure_ = error;
      pause_ = std::clamp<Duration>(pause_ * 2, 500ms, kLongestPause);
      retry_at_ = now() + pause_;
      throw;
    }
  }

  SshSpec spec_;
  std::mutex mutex_;
  std::optional<SshLink> link_;
  std::optional<Error> failure_;
  Duration pause_ = 0s;
  Instant retry_at_, used_at_;
};

// Those that `checkpointDir` needs.
Environment variables_of_host(const JobSpec& spec, SshLink& link) {
  RemoteRequest question{.verb = Verb::Hello};
  for (const auto& name : missing_in_checkpoint_dir(spec)) question.environment[name] = "";
  if (question.environment.empty()) return {};
  Environment values = link.ask(question).environment;
  for (const auto& [name, unknown] : question.environment) {
    if (values.contains(name)) continue;
    throw Error(ErrorKind::Usage,
                formatted("`checkpointDir` needs {}, which a command over ssh does not get on {}",
                          name, ssh_of(spec).host),
                "set it in `env`, or write the path out");
  }
  return values;
}

LaunchPlan plan_on_host(LaunchPlan plan, SshLink& link) {
  plan.dir = fs::path(link.jobs_dir()) / plan.id;
  JobSpec& spec = plan.job.spec = relocated(plan.job.spec, plan.dir);
  std::string& checkpoints = spec.checkpoint_dir;
  const Environment variables = variables_of_host(spec, link);
  checkpoints = with_variables(checkpoint_pattern_for(spec, plan.id), variables);
  checkpoints = replace_all(checkpoints, "$$", "$");
  if (checkpoints == "~" || checkpoints.starts_with("~/")) checkpoints.replace(0, 1, link.home());
  if (!checkpoints.empty())
    checkpoints = (fs::path(spec.working_dir) / checkpoints).lexically_normal();
  return plan;
}

// ssh runs whatever a ProxyCommand or the like names, and a server's job may be anyone's.
void refuse_unsafe_options(const TrainingJob& job) {
  const Strings harmless{"port",
                         "user",
                         "hostname",
                         "identityfile",
                         "identitiesonly",
                         "compression",
                         "connecttimeout",
                         "serveraliveinterval",
                         "serveralivecountmax"};
  const Strings& options = ssh_of(job.spec).options;
  for (auto word = options.begin(); word != options.end(); ++word) {
    if (contains(Strings{"-4", "-6", "-C", "-q"}, *word)) continue;
    const std::string flag = word->substr(0, 2);
    std::string value = word->substr(flag.size());
    if (value.empty() && word + 1 != options.end()) value = *++word;
    const std::string name = lowercase(value.substr(0, value.find_first_of("= \t")));
    const bool is_plain = value == shell_quote(value) || value.starts_with("~/");
    if (contains(Strings{"-p", "-l", "-i"}, flag) && is_plain) continue;
    if (flag == "-o" && contains(harmless, name) && is_plain) continue;
    throw Error(
        ErrorKind::Usage,
        formatted("{} has `{} {}` in `ssh.options`, which muster does not take from a server",
                  job.status->id, printable(flag), printable(value)),
        "run `muster pull` on the server's machine");
  }
}

// Runs each job on one other machine, as a local job of that machine.
class SshBackend : public Backend, public RemoteFiles, public DoctorChecks {
 public:
  [[nodiscard]] std::vector<NodeOffer> preview(const JobSpec& spec,
                                               const Environment& /*environment*/) const override {
    Strings gpus;
    for (int gpu = 0; gpu < spec.nodes_with_spares() * spec.gpus_per_node(); ++gpu)
      gpus.push_back(std::to_string(gpu));
    auto offers = split_machine(spec, ssh_of(spec).host, gpus);
    for (NodeOffer& offer : offers) offer.is_stand_in = true;
    return offers;
  }

  void reach(const JobSpec& spec) override {
    host_of(spec).with_link([&](SshLink& link) { variables_of_host(spec, link); });
  }

  JobHandle submit(const Submission& submission) override {
    const JobSpec& spec = submission.spec;
    const JobDirectory& directory = submission.directory;
    const std::vector<Packed> files =
        pack(spec, Destination::AnotherMachine, directory.path()).files;
    const auto is_unwanted = [&] {
      return path_exists(directory.cancel_request()) ||
             (submission.is_unwanted && submission.is_unwanted());
    };
    host_of(spec).with_link([&](SshLink& link) {
      RemoteRequest start{.verb = Verb::Start,
                          .id = directory.path().filename(),
                          .files = ship(link, files, is_unwanted),
                          .accepted = read_record<JobRecord>(directory.record()),
                          .plan = plan_on_host(*submission.plan, link)};
      for (const auto& name : spec.pass_env)
        start.environment[name] = submission.environment.at(name);
      const std::string config = spec.config_file ? config_text_for(spec, *start.plan) : "";
      try {
        link.ask(start, config);
      } catch (const Error& error) {
        // It may be only the answer that was lost. The next look tells.
        if (error.kind() != ErrorKind::Unavailable) throw;
      }
    });
    return {};
  }

  Observation observe(const JobDirectory& directory, const JobRecord& job) override {
    using enum Observation::State;
    const auto looked_at = modified_at(directory.path() / kLastLook);
    const Duration age = wall_clock() - looked_at.value_or(Timestamp());
    if (age >= 0s && age < kLookAtMostEvery) return {Active};
    try {
      return {look(directory, job) ? Active : Gone};
    } catch (const std::exception& error) {
      return {Unknown,
              formatted("Out of touch{}, which does not stop the job. {}",
                        looked_at ? " since " + format_timestamp(*looked_at) : "",
                        sentence(error.what())),
              {},
              true};
    }
  }

  void cancel(const JobDirectory& directory, const JobRecord& job) override {
    try {
      look(directory, job);
    } catch (const Error& error) {
      throw Error(ErrorKind::Unavailable, error.what(),
                  "the request is recorded, and goes to the host with the next look at the job");
    }
  }

  [[nodiscard]] const DoctorChecks* doctor_checks() const override { return this; }

  void adapt_checkup(JobSpec& spec) const override {
    if (auto* ssh = spec.sections.find<SshSpec>()) ssh->include.clear();
  }

  RemoteFiles* remote_files() override { return this; }

  bool has_results(const JobRecord& job) override {
    return host_of(job.job.spec).with_link([&](SshLink& link) {
      const RemoteReply listing = link.ask({.verb = Verb::Results, .id = job.id});
      return !listing.left_out.empty() || std::ranges::any_of(listing.files, [](const auto& it) {
        return it.kind != PackedFile::Kind::Folder;
      });
    });
  }

  void remove(const JobRecord& job, bool only_checkpoints) override {
    host_of(job.job.spec).with_link([&](SshLink& link) {
      link.ask({.verb = only_checkpoints ? Verb::Prune : Verb::Remove, .id = job.id});
    });
  }

  Pulled pull(const JobRecord& job, const fs::path& folder) override {
    return host_of(job.job.spec).with_link([&](SshLink& link) {
      return pull_results(link, job.id, folder);
    });
  }

  [[nodiscard]] Strings agent_command_at(const TrainingJob& job, const RankStatus& /*rank*/,
                                         const Strings& arguments,
                                         const ClusterOptions& /*cluster*/) const override {
    return remote_agent_command(ssh_of(job.spec), arguments);
  }

  void refuse_if_unsafe(const TrainingJob& job) const override {
    Problems problems;
    ssh_definition().spec_section->check(job.spec, problems);
    refuse_if(std::move(problems), {});
    refuse_unsafe_options(job);
  }

 private:
  // Returns whether the job lives, as far as is known.
  bool look(const JobDirectory& directory, const JobRecord& job) {
    return host_of(job.job.spec).with_link([&](SshLink& link) {
      Fd turn;
      for (const Instant deadline = now() + 5s; !(turn = try_lock(directory.mirror_lock()));
           sleep_for(10ms)) {
        if (now() >= deadline) return true;  // Another muster is fetching a long log.
      }
      const bool lives = mirror(link, directory);
      if (lives) touch(directory.path() / kLastLook);
      return lives;
    });
  }

  Host& host_of(const JobSpec& spec) {
    SshSpec place = ssh_of(spec);
    place.include.clear();
    const std::lock_guard lock(mutex_);
    return hosts_.try_emplace(to_json(place), place).first->second;
  }

  std::mutex mutex_;
  std::map<std::string, Host> hosts_;
};

}  // namespace

std::unique_ptr<Backend> make_ssh_backend(const BackendContext& /*context*/) {
  return std::make_unique<SshBackend>();
}

}  // namespace muster

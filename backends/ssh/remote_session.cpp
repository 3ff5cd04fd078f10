// The host's end of `backend: ssh`.
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "backends/backend_worker.h"
#include "backends/ssh/file_store.h"
#include "backends/ssh/results.h"
#include "common/os/process.h"
#include "jobspec/plan/code_copy.h"
#include "store/detached_start.h"

namespace muster {
namespace {

using Verb = RemoteRequest::Verb;

// sshd may never notice that a laptop has gone to sleep. Its muster connects again.
constexpr Duration kLongestIdle = 1h;

void list_logs(const fs::path& folder, const fs::path& name, std::vector<PackedFile>& files) {
  for (const auto& entry : list_directory(folder)) {
    struct stat about {};
    if (matches_any(entry, {".*", "probe-*", "reserve*", "alive", "status.json"}) ||
        lstat((folder / entry).c_str(), &about) != 0)
      continue;
    if (S_ISDIR(about.st_mode)) list_logs(folder / entry, name / entry, files);
    if (S_ISREG(about.st_mode)) files.push_back({.path = name / entry, .size = about.st_size});
  }
}

class Session {
 public:
  explicit Session(const fs::path& folder) : jobs_(folder / "jobs"), store_(folder / "files") {}

  // Returns the reply's bytes.
  std::string answer(const RemoteRequest& request, const std::string& bytes, RemoteReply& reply) {
    switch (request.verb) {
      case Verb::Hello:
        reply.jobs_dir = jobs_;
        reply.home = setting("HOME").value_or("/");
        for (const auto& [name, unknown] : request.environment) {
          if (const auto value = setting(name.c_str())) reply.environment[name] = *value;
        }
        break;
      case Verb::Lacking:
        for (const PackedFile& file : request.files) {
          if (!store_.holds(file)) reply.files.push_back(file);
        }
        break;
      case Verb::Put: store_.put(request.files.at(0), request.offset, bytes); break;
      case Verb::Start: start(request, bytes); break;
      case Verb::Look: return look(request, reply);
      case Verb::Results: results_of(directory(request)).list(reply); break;
      case Verb::Read: return read(request, reply);
      case Verb::Prune:
        if (path_exists(directory(request).submitted()))
          fs::remove_all(checkpoints_of(directory(request)));
        break;
      case Verb::Remove:
        fs::remove_all(directory(request).path());
        store_.forget_unused();
        break;
    }
    return {};
  }

 private:
  [[nodiscard]] JobDirectory directory(const RemoteRequest& request) const {
    if (!is_job_id(request.id)) throw Error(ErrorKind::Usage, "that is not the id of a job");
    return JobDirectory(jobs_ / request.id);
  }

  static JobSpec spec_of(const JobDirectory& job) {
    const auto plan = read_record<LaunchPlan>(job.submitted());
    if (!plan) throw Error(ErrorKind::NotFound, job.path().string() + " has been deleted");
    return plan->job.spec;
  }

  static fs::path checkpoints_of(const JobDirectory& job) {
    return job.checkpoint_dir(spec_of(job));
  }

  void start(const RemoteRequest& request, const std::string& config_text) {
    const JobDirectory job = directory(request);
    const JobSpec& spec = request.plan.value().job.spec;
    const Fd starting = job.create(request.accepted.value());
    if (!starting) throw Error(ErrorKind::Conflict, job.path().string() + " exists");
    try {
      store_.lay_out(request.files, job.path());
      if (spec.config_file) write_config_copy(spec.config_file->path, job.path(), config_text);
      write_record(job.submitted(), *request.plan, Sync::Yes);
      Environment environment = request.environment;
      environment.merge(current_environment());
      // They are the session's, which ends before the job does.
      erase_matching(environment, {"SSH_AUTH_SOCK", "SSH_TTY"});
      start_launch_here(job.launch(1),
                        {.command = {own_program_path(), "lead", "--plan", job.submitted()},
                         .environment = environment},
                        true);
    } catch (const std::exception&) {
      std::error_code ignored;
      fs::remove_all(job.path(), ignored);
      throw;
    }
    store_.forget_unused();
  }

  // In this order, a final report comes with all of the logs, and a dead job with its last report.
  std::string look(const RemoteRequest& request, RemoteReply& reply) const {
    const JobDirectory job = directory(request);
    const LaunchDirectory launch = job.launch(1);
    reply.alive = is_locked(job.submitting()) || is_locked(launch.alive());
    if (request.cancel && reply.alive &&
        read_file(job.cancel_request()) != to_json(*request.cancel) + "\n")
      write_record(job.cancel_request(), *request.cancel);
    std::string report = read_file(launch.report()).value_or("");
    list_logs(launch.path(), "launches/1", reply.files);
    return report;
  }

  static Results results_of(const JobDirectory& job) { return {job, spec_of(job)}; }

  std::string read(const RemoteRequest& request, RemoteReply& reply) const {
    const JobDirectory job = directory(request);
    const fs::path name = request.files.at(0).path;
    if (name.empty() || !stays_inside(name))
      throw Error(ErrorKind::Usage, "that is no file of the job");
    const bool is_log = *name.begin() == "launches";
    const fs::path path = is_log ? job.path() / name : results_of(job).path_of(name).value_or("");
    if (const auto file = describe_result(path, name)) reply.files.push_back(*file);
    return read_file_at(path, request.offset, 8 * kRemotePiece);
  }

  fs::path jobs_;
  FileStore store_;
};

// Answers requests on standard input until it closes. The jobs that it starts under `folder` do not
// need it, or the connection.
void serve_remote_session(const fs::path& folder) {
  std::signal(SIGPIPE, SIG_IGN);
  Session session(fs::absolute(folder));
  MessageReader input(STDIN_FILENO);
  for (RemoteReply reply;;) {
    RemoteRequest request;
    std::string bytes;
    try {
      request = from_json<RemoteRequest>(input.line(kLongestIdle));
      bytes = input.bytes(request.bytes, kLongestIdle);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Unavailable) return;
      throw;
    }
    std::string answer;
    try {
      if (reply.error.empty()) answer = session.answer(request, bytes, reply);
    } catch (const std::exception& error) {
      reply = {.error = error.what(), .fix = fix_of(error)};
    }
    if (request.verb == Verb::Put) continue;
    if (!write_all(STDOUT_FILENO, framed(std::exchange(reply, {}), answer))) return;
  }
}

class RemoteCommand : public Command {
 public:
  std::vector<Option> options() override { return {{"DIR", &folder_, "Where jobs are kept"}}; }

  int run() override {
    serve_remote_session(folder_);
    return 0;
  }

 private:
  std::string folder_;
};

class SshWorker : public BackendWorker {
 public:
  std::vector<Subcommand> commands() override {
    return {{"remote", "Be the host's end of an ssh session", remote_}};
  }

  [[nodiscard]] std::optional<std::string> fix_for_missing_program() const override {
    return "a command over ssh gets the host's plain PATH, with no conda or venv; activate yours "
           "in "
           "`setup`, as in `setup: conda activate ml`, or give the program's full path there";
  }

 private:
  RemoteCommand remote_;
};

}  // namespace

BackendWorker& ssh_worker() {
  static SshWorker worker;
  return worker;
}

}  // namespace muster

#include "worker/remote/remote_session.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "common/process.h"
#include "jobspec/detached_start.h"
#include "worker/remote/file_store.h"

namespace muster {
namespace {

using Verb = RemoteRequest::Verb;

// sshd may never notice that a laptop has gone to sleep. Its muster connects again.
constexpr Duration kLongestIdle = 1h;

using Filter = std::function<bool(const fs::path&)>;

// The plain files under `folder`, named from `name` down. `wanted` is asked about folders too.
void list_files(const fs::path& folder, const fs::path& name, const Filter& wanted,
                std::vector<PackedFile>& files) {
  for (const auto& entry : list_directory(folder)) {
    struct stat about {};
    if (lstat((folder / entry).c_str(), &about) != 0 || !wanted(folder / entry)) continue;
    if (S_ISDIR(about.st_mode)) list_files(folder / entry, name / entry, wanted, files);
    if (!S_ISREG(about.st_mode)) continue;
    files.push_back({.path = name / entry, .size = about.st_size, .changed = about.st_mtim.tv_sec});
  }
}

bool is_log(const fs::path& path) {
  const std::string name = path.filename();
  return !matches_any(name, {".*", "probe-*", "reserve*", "alive", "status.json"});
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
        break;
      case Verb::Lacking:
        for (const PackedFile& file : request.files) {
          if (!store_.holds(file)) reply.files.push_back(file);
        }
        break;
      case Verb::Put: store_.put(request.files.at(0), request.offset, bytes); break;
      case Verb::Start: start(request, bytes); break;
      case Verb::Look: return look(request, reply);
      case Verb::Results: list_results(directory(request), reply.files); break;
      case Verb::Read: return read(request, reply);
      case Verb::Prune:
        if (path_exists(directory(request).submitted()))
          fs::remove_all(checkpoints_of(directory(request)));
        break;
      case Verb::Remove: fs::remove_all(directory(request).path()); break;
    }
    return {};
  }

 private:
  [[nodiscard]] JobDirectory directory(const RemoteRequest& request) const {
    if (!is_job_id(request.id)) throw Error(Fault::Usage, "that is not the id of a job");
    return JobDirectory(jobs_ / request.id);
  }

  static JobSpec spec_of(const JobDirectory& job) {
    const auto plan = read_record<LaunchPlan>(job.submitted());
    if (!plan) throw Error(Fault::NotFound, job.path().string() + " has been deleted");
    return plan->job.spec;
  }

  static fs::path checkpoints_of(const JobDirectory& job) {
    return job.checkpoint_dir(spec_of(job));
  }

  void start(const RemoteRequest& request, const std::string& config_text) {
    const JobDirectory job = directory(request);
    const JobSpec& spec = request.plan.value().job.spec;
    const Fd starting = job.create(request.accepted.value());
    if (!starting) throw Error(Fault::Conflict, job.path().string() + " exists");
    try {
      store_.lay_out(request.files, copy_in(job.path()));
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
    list_files(launch.path(), "launches/1", is_log, reply.files);
    return report;
  }

  static void list_results(const JobDirectory& job, std::vector<PackedFile>& files) {
    const JobSpec spec = spec_of(job);
    const fs::path checkpoints = checkpoints_of(job);
    list_files(
        checkpoints, "checkpoints", [](const fs::path&) { return true; }, files);
    const auto is_new = [&](const fs::path& path) {
      return path != checkpoints && path.filename() != "__pycache__" && !is_as_shipped(path);
    };
    list_files(spec.working_dir, "work", is_new, files);
  }

  std::string read(const RemoteRequest& request, RemoteReply& reply) const {
    const JobDirectory job = directory(request);
    const fs::path name = request.files.at(0).path;
    if (name.empty() || !stays_inside(name))
      throw Error(Fault::Usage, "that is no file of the job");
    const fs::path top = *name.begin();
    const fs::path folder = top == "checkpoints" ? checkpoints_of(job)
                            : top == "work"      ? fs::path(spec_of(job).working_dir)
                                                 : job.path() / top;
    const fs::path path = folder / name.lexically_relative(top);
    if (struct stat about{}; stat(path.c_str(), &about) == 0)
      reply.files.push_back({.path = name, .size = about.st_size, .changed = about.st_mtim.tv_sec});
    return read_file_at(path, request.offset, 8 * kRemotePiece);
  }

  fs::path jobs_;
  FileStore store_;
};

}  // namespace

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
      if (error.fault() == Fault::Unavailable) return;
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

}  // namespace muster

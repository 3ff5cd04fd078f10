#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/service_choice.h"
#include "controller/home/job_store.h"
#include "jobspec/plan/path_pattern.h"

namespace muster {
namespace {

void list_each(const char* heading, const Strings& lines) {
  for (const auto& line : lines)
    print_error(formatted("muster: {}: {}\n", heading, printable(line)));
}

class PullCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {job_reference_option(job_),
         {"--to", &folder_, "Where to put them (default: a folder named as the job)", "DIR"}});
  }

  int run() override {
    const auto service = service_.connect();
    const auto sweep = sweep_meant(*service, job_);
    const auto best = sweep ? sweep->sweep().status->best : std::nullopt;
    if (sweep && !best)
      throw Error(ErrorKind::Usage, sweep->id() + " has no best trial", "name a trial");
    const TrainingJob job = service->get(DocumentKind::Job, best ? best->id : job_).job();
    const std::string& id = job.status->id;
    const auto backend = make_backend(job.spec.backend, {});
    RemoteFiles* files = backend->remote_files();
    if (files == nullptr) {
      const std::string own = checkpoint_dir_for(job.spec, id);
      throw Error(
          ErrorKind::Usage, id + " did not run over ssh, so there is nothing to fetch",
          "its checkpoints are in " + (own.empty() ? job.status->dir + "/checkpoints" : own));
    }
    const fs::path folder = folder_.value_or(id);
    const Pulled pulled = files->pull(record_of(job, *files), folder);
    if (pulled.files > 0 || !pulled.left_out.empty()) {
      print_error(formatted("muster: fetched {} of {} ({:.1f} MB) into {}\n", pulled.fetched,
                            counted(pulled.files, "file"), static_cast<double>(pulled.bytes) / 1e6,
                            folder.string()));
    } else {
      print_error(formatted("muster: {} has written no files\n", id));
    }
    list_each("kept what was in the way as", pulled.set_aside);
    list_each("left out", pulled.left_out);
    return 0;
  }

 private:
  // The files come straight from the host, whoever knows of the job.
  static JobRecord record_of(const TrainingJob& job, const RemoteFiles& files) {
    const std::string& id = job.status->id;
    if (!is_job_id(id))
      throw Error(ErrorKind::System, "that is not the id of a job: " + printable(id));
    const auto own = read_record<JobRecord>(JobDirectory(default_home() / "jobs" / id).record());
    if (own) return *own;
    files.refuse_if_unsafe(job);
    return {.id = id, .job = job};
  }

  std::string job_;
  ServiceChoice service_;
  std::optional<std::string> folder_;
};

}  // namespace

std::unique_ptr<Command> pull_command() { return std::make_unique<PullCommand>(); }

}  // namespace muster

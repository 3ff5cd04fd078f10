#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/list_filter.h"
#include "cli/output/sweep_views.h"
#include "cli/output/views.h"
#include "cli/service_choice.h"
#include "common/sequences.h"

namespace muster {
namespace {

constexpr Duration kWatchInterval = 1s;
// A look that takes long is repeated less often, which spares a server or a scheduler.
constexpr int kRestPerLook = 5;

// The start of `text`, which has the newest jobs, in place of what the terminal shows.
void redraw_screen(const std::string& text, const winsize& size) {
  Strings lines = split(text, '\n');
  if (size.ws_row > 0 && lines.size() > size.ws_row) {
    lines.resize(size.ws_row - 1);
    lines.emplace_back();
  }
  if (size.ws_col > 3) {
    for (auto& line : lines) line = shorten(line, size.ws_col);
  }
  print("\x1b[H\x1b[J" + join(lines, "\n"));
}

class StatusCommand : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all{
        {"JOB", &job_, "An id, the start of one, or a name; without it, all jobs"},
        output_.option_with_csv(),
        {"-w,--watch", &watch_, "Keep showing it: a job until it ends, a list until Ctrl-C"}};
    append(all, filter_.options());
    return service_.options(std::move(all));
  }

  int run() override {
    as_document_ = !output_.wants_csv() && output_.wants_document();
    if (job_ && filter_.is_given()) {
      throw Error(ErrorKind::Usage, "--phase, -l and --since are for the list of jobs",
                  "leave them out, or name no job");
    }
    const auto service = service_.connect();
    std::optional<WatchTarget> target;
    if (job_) target.emplace(*service, find_document(*service, *job_));
    if (output_.wants_csv() && !(target && target->document().is_sweep())) {
      throw Error(ErrorKind::Usage, "-o csv is for the leaderboard of a sweep",
                  "name a sweep, or use `muster metrics JOB -o csv`");
    }
    for (Instant began = now();;) {
      target ? show_one(target->document()) : show_list(*service);
      if (!watch_ || (target && is_final(target->document().phase()))) return 0;
      sleep_for(std::max(kWatchInterval, kRestPerLook * (now() - began)));
      began = now();
      if (target) target->refresh();
    }
  }

 private:
  // Off a terminal, a watch prints only when more than the clock has moved.
  void show(const std::string& text, const std::string& state, bool is_last = false) {
    winsize size{};
    if (watch_ && !as_document_ && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
      return redraw_screen(text, is_last ? winsize{} : size);
    if (shown_ == state) return;
    if (shown_) print(output_.wants_yaml() ? "---\n" : as_document_ ? "" : "\n");
    shown_ = state;
    print(text);
  }

  static std::string state_of(const Document& it) {
    Value status = it.encoded().get("status");
    status.erase("timeSpent");
    return write_json(status);
  }

  void show_one(const Document& it) {
    show(as_document_          ? output_.text_of(it.encoded())
         : output_.wants_csv() ? leaderboard_csv(it.sweep())
         : it.is_sweep()       ? sweep_details(it.sweep(), wall_clock())
                               : job_details(it.job(), wall_clock()),
         watch_ ? state_of(it) : "", is_final(it.phase()));
  }

  void show_list(Service& service) {
    const auto is_wanted = filter_.test(wall_clock());
    std::vector<TrainingJob> jobs;
    std::vector<Sweep> sweeps;
    std::string state;
    std::vector<Document> all = service.list(DocumentKind::Job);
    append(all, visible_sweeps(service));
    for (const Document& it : all) {
      if (!is_wanted(it)) continue;
      it.is_sweep() ? sweeps.push_back(it.sweep()) : jobs.push_back(it.job());
      if (watch_) state += state_of(it);
    }
    if (as_document_) {
      Value document = Value::map({{"items", encode(jobs)}});
      if (!sweeps.empty()) document["sweeps"] = encode(sweeps);
      return show(output_.text_of(document), state);
    }
    // A sweep's row stands for its trials.
    std::erase_if(jobs, [&](const TrainingJob& job) {
      const auto owner = lookup(job.metadata.labels, kSweepLabel);
      return owner &&
             std::ranges::any_of(sweeps, [&](const Sweep& it) { return it.status->id == owner; });
    });
    Strings tables;
    if (!jobs.empty()) tables.push_back(job_table(jobs, wall_clock()));
    if (!sweeps.empty()) tables.push_back(sweep_table(sweeps, wall_clock()));
    if (!tables.empty()) return show(join(tables, "\n"), state);
    const char* none = filter_.is_given() ? "No job matches.\n" : "There are no jobs.\n";
    watch_ ? show(none, state) : print_error(none);
  }

  std::optional<std::string> job_;
  bool watch_ = false, as_document_ = false;
  ListFilter filter_;
  OutputChoice output_;
  ServiceChoice service_;
  std::optional<std::string> shown_;
};

}  // namespace

std::unique_ptr<Command> status_command() { return std::make_unique<StatusCommand>(); }

}  // namespace muster

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <set>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/job_arguments.h"
#include "cli/job_service.h"
#include "cli/views.h"
#include "common/process.h"
#include "common/signals.h"

namespace muster {
namespace {

// Shows a job until it ends, and cancels it on a signal.
class Attendant {
 public:
  Attendant(JobService& service, TrainingJob job, Signals& signals)
      : service_(service), watch_(service, std::move(job)), signals_(signals) {}

  TrainingJob attend() {
    console_.say(formatted("muster: job {}\n", watch_.status().id));
    std::future<void> logs = std::async(std::launch::async, [this, id = watch_.status().id] {
      LogSink sink{[this](std::string_view lines) { console_.output(lines); }};
      if (console_.is_live())
        sink.live = [this](const std::string& line) { console_.show_unfinished(line); };
      service_.logs(id, {.follow = true}, sink);
    });
    try {
      for (show_news(); !is_final(watch_.status().phase); show_news()) {
        Poller poller;
        poller.watch(signals_.fd(), [this] { take_signals(); });
        poller.wait_until(now() + watch_.pause());
        if (console_.has_lost_its_reader()) stop_for_lack_of_reader();
        watch_.refresh();
      }
      // The rest of the output may be waiting for a reader that never comes.
      while (logs.wait_for(100ms) != std::future_status::ready) {
        if (was_interrupted()) _exit(exit_code_of(watch_.status().phase));
      }
      logs.get();
    } catch (const std::exception& error) {
      console_.say("muster: " + explain(error) + "\n");
      if (!is_final(watch_.status().phase)) _exit(kExitFailure);  // The log thread would wait on.
    }
    console_.show_progress("");
    console_.show_unfinished("");
    JobStatus ending = watch_.status();
    ending.warnings.clear();  // They have been shown.
    console_.say("muster: " + explanation(ending, wall_clock()));
    return watch_.job();
  }

 private:
  bool was_interrupted() {
    const std::vector<int> signals = signals_.take();
    return std::any_of(signals.begin(), signals.end(),
                       [](int signal) { return signal != SIGCHLD; });
  }

  void take_signals() {
    if (!was_interrupted()) return;
    const bool force = std::exchange(cancelling_, true);
    service_.cancel(watch_.status().id, force);
    console_.say(force ? "muster: killing the job\n"
                       : "muster: stopping the job; Ctrl-C again kills it at once\n");
  }

  // It does not count as a Ctrl-C, because one Ctrl-C also ends the `tee` that we write to.
  void stop_for_lack_of_reader() {
    if (cancelling_ || std::exchange(missed_reader_, true)) return;
    service_.cancel(watch_.status().id, false);
    console_.say("muster: stopping the job, because nothing reads its output any more\n");
  }

  void show_news() {
    const JobStatus& status = watch_.status();
    // A wait that is over in a moment is not worth a line.
    const bool waits = (status.phase == Phase::Pending || status.phase == Phase::Starting) &&
                       now() >= quiet_until_;
    if (waits && std::exchange(shown_wait_, status.message) != status.message) {
      console_.say(formatted("muster: {}\n", printable(status.message)));
    }
    for (const auto& attempt : status.attempts) {
      if (!attempt.verdict || attempt.number <= shown_attempt_) continue;
      shown_attempt_ = attempt.number;
      console_.say(formatted("muster: attempt {}: {}\n", attempt.number,
                             printable(attempt.verdict->message)));
    }
    if (!status.attempts.empty() && status.attempts.back().warm == false &&
        std::exchange(shown_why_cold_, status.attempts.back().why_cold) != shown_why_cold_) {
      console_.say(formatted("muster: restarted cold: {}\n", printable(shown_why_cold_)));
    }
    for (const Verdict& warning : status.warnings) show(warning);
    if (!is_final(status.phase)) console_.show_progress(progress_line(status, wall_clock()));
  }

  // A warning is shown once, and so is its end.
  void show(const Verdict& warning) {
    const std::string key = formatted("{} {} {}", name_of(warning.reason), warning.location,
                                      warning.location.empty() ? warning.message : "");
    if (shown_warnings_.insert(key).second) console_.say("muster: " + warning_text(warning));
    if (warning.over == true && !is_final(watch_.status().phase) &&
        shown_warnings_.insert("over " + key).second) {
      console_.say(formatted("muster: that is over ({}{})\n", name_of(warning.reason),
                             warning.location.empty() ? "" : " at " + printable(warning.location)));
    }
  }

  JobService& service_;
  JobWatch watch_;
  Signals& signals_;
  Console console_;
  Instant quiet_until_ = now() + 1s;
  std::string shown_wait_, shown_why_cold_;
  int shown_attempt_ = 0;
  std::set<std::string> shown_warnings_;
  bool cancelling_ = false, missed_reader_ = false;
};

// Under nohup, a closed terminal is no reason to stop.
int hang_up_signal() {
  struct sigaction current {};
  sigaction(SIGHUP, nullptr, &current);
  return current.sa_handler == SIG_IGN ? SIGTERM : SIGHUP;
}

void write_status_file(const std::string& path, std::string_view text) {
  // Not replaced by a rename, because it may be a device or a pipe.
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file || !write_all(file.get(), text)) throw system_error("write " + path);
}

class RunCommand : public Command {
 public:
  std::vector<Option> options() override {
    return job_.options(service_.submit_options(
        {{"--status-file", &status_file_, "Write the final document here", "PATH"},
         report_.option()}));
  }

  int run() override {
    const LoadedJob loaded = job_.load_to_run();
    check_status_file();
    Signals signals({SIGINT, SIGQUIT, SIGTERM, hang_up_signal(), SIGCHLD});
    std::signal(SIGPIPE, SIG_IGN);  // Dying of it would cost the ranks their grace period.
    const auto service = service_.connect_for(loaded.job.spec);
    const Pipe lifeline = make_pipe();
    // Ranks are outside the shell's job control, so nothing else keeps them from its input.
    const Foreground foreground{lifeline.read.get(), !is_in_background(STDIN_FILENO)};
    TrainingJob job = service->submit(loaded, foreground, report_.url());
    job = Attendant(*service, std::move(job), signals).attend();
    if (status_file_) write_status_file(*status_file_, to_json(job, Layout::Indented));
    // The leader has let go of the job, and is at most a moment from being reapable.
    for (int tries = 0; tries < 20 && reap_children(); ++tries) sleep_for(1ms);
    return exit_code_of(job.status->phase);
  }

 private:
  // Found out now, and not after hours of training.
  void check_status_file() const {
    if (!status_file_) return;
    const fs::path path = fs::absolute(*status_file_);
    if (is_folder(path) ||
        access((path_exists(path) ? path : path.parent_path()).c_str(), W_OK) != 0) {
      throw Error(Fault::Usage, formatted("--status-file: {} cannot be written", *status_file_),
                  "name a file in a folder that exists");
    }
  }

  JobArguments job_;
  ReportChoice report_;
  ServiceChoice service_;
  std::optional<std::string> status_file_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace muster

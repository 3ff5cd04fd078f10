#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/output/line_filter.h"
#include "cli/output/status_printer.h"
#include "cli/service_choice.h"
#include "common/os/process.h"
#include "common/os/signals.h"

namespace muster {
namespace {

// Looking more often would slow the start that is watched. A local leader's exit ends a pause.
constexpr Duration kShortestPause = 20ms;

// Shows a job or a sweep until it ends, and cancels it on a signal, or when `lifeline` closes.
class ForegroundRun {
 public:
  ForegroundRun(Service& service, WatchTarget& target, Signals& signals, Fd lifeline,
                LineFilter filter)
      : service_(service),
        target_(target),
        signals_(signals),
        lifeline_(std::move(lifeline)),
        filter_(std::move(filter)) {}

  void show_until_end() {
    console_.say(formatted("muster: {} {}\n", noun_, id_));
    std::promise<void> end;
    std::future<void> logs = std::async(std::launch::async, &ForegroundRun::show_logs, this,
                                        target_.document().kind(), end.get_future());
    const Document& document = target_.document();
    StatusPrinter printer(console_);
    try {
      for (printer.show(document); !is_final(document.phase()); printer.show(document)) {
        Poller poller;
        poller.watch(signals_.fd(), [this] { take_signals(); });
        poller.watch(lifeline_.get(), [this] { check_lifeline(); });
        poller.wait_until(now() + std::max(target_.pause(), kShortestPause));
        if (console_.has_lost_its_reader()) stop_because("nothing reads its output any more");
        target_.refresh();
      }
      end.set_value();
      // The rest of the output may be waiting for a reader that never comes.
      while (logs.wait_for(100ms) != std::future_status::ready) {
        if (was_interrupted()) _exit(exit_code_of(document.phase()));
      }
      logs.get();
    } catch (const std::exception& error) {
      console_.say("muster: " + explain(error) + "\n");
      if (!is_final(document.phase())) _exit(kExitFailure);  // The log thread would wait on.
    }
    printer.show_end(document);
  }

 private:
  void show_logs(DocumentKind kind, std::future<void> end) {
    LineSink sink{[this](std::string_view lines) { show_lines(lines); }};
    if (console_.is_live()) {
      sink.live = [this](const std::string& line) {
        console_.show_unfinished(filter_.is_of_a_hidden_rank(line) ? "" : line);
      };
    }
    read_to_end(service_.logs(kind, id_, {.follow = true}), sink, [&](Duration pause) {
      if (!end.valid()) return sleep_for(pause);
      if (end.wait_for(std::max(pause, kShortestPause)) == std::future_status::ready) end.get();
    });
  }

  void show_lines(std::string_view lines) {
    const bool has_said_so = filter_.has_hidden_repeats();
    console_.output(filter_.shown_of(lines, now()));
    if (has_said_so || !filter_.has_hidden_repeats()) return;
    console_.say(formatted(
        "muster: a line that several ranks print is shown once; `muster logs {}` has all\n", id_));
  }

  bool was_interrupted() {
    const std::vector<int> signals = signals_.take();
    return std::any_of(signals.begin(), signals.end(),
                       [](int signal) { return signal != SIGCHLD; });
  }

  void take_signals() {
    if (!was_interrupted()) return;
    const bool force = std::exchange(cancelling_, true);
    // As when its host cannot be reached.
    if (force && std::exchange(is_killing_, true)) {
      console_.say(formatted("muster: leaving before {} has ended; it has been asked to\n", id_));
      _exit(exit_code_of(Phase::Cancelled));
    }
    target_.cancel(force);
    console_.say(
        force ? formatted("muster: killing the {}\n", noun_)
              : formatted("muster: stopping the {}; Ctrl-C again kills it at once\n", noun_));
  }

  void check_lifeline() {
    std::string ignored;
    if (read_some(lifeline_.get(), ignored) != ReadResult::Closed) return;
    lifeline_.close();
    stop_because("the program that started it has gone");
  }

  // It does not count as a Ctrl-C, because one Ctrl-C also ends the `tee` that we write to.
  void stop_because(const char* cause) {
    if (cancelling_ || std::exchange(has_had_cause_, true)) return;
    target_.cancel(false);
    console_.say(formatted("muster: stopping the {}, because {}\n", noun_, cause));
  }

  Service& service_;
  WatchTarget& target_;
  const std::string id_ = target_.document().id(), noun_ = noun_of(target_.document().kind());
  Signals& signals_;
  Fd lifeline_;
  LineFilter filter_;
  Console console_;
  bool cancelling_ = false, is_killing_ = false, has_had_cause_ = false;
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
         {"--lifeline", &lifeline_, "Stop the job when this descriptor, a pipe, is closed", "FD"},
         {"--all-lines", &shows_repeats_, "Show a line for each rank that prints it"},
         report_.option()}));
  }

  int run() override {
    Loaded loaded = job_.load_to_run();
    const LineFilter filter = filter_for(job_spec_of(loaded));
    check_status_file();
    if (lifeline_ && fcntl(*lifeline_, F_GETFD) < 0)
      throw Error(ErrorKind::Usage, formatted("--lifeline: descriptor {} is not open", *lifeline_),
                  "pass the read end of a pipe");
    Signals signals({SIGINT, SIGQUIT, SIGTERM, hang_up_signal(), SIGCHLD});
    std::signal(SIGPIPE, SIG_IGN);  // Dying of it would cost the ranks their grace period.
    const auto service = service_.connect_for(job_spec_of(loaded).backend);
    const Pipe lifeline = make_pipe();
    // Ranks are outside the shell's job control, so nothing else keeps them from its input.
    const Foreground foreground{lifeline.read.get(), !is_in_background(STDIN_FILENO)};
    const SubmitOptions options{.environment = current_environment(),
                                .controller_url = report_.url(),
                                .foreground = foreground};
    WatchTarget target(*service, service->submit(loaded, options));
    target.keep_going(options);
    ForegroundRun(*service, target, signals, Fd(lifeline_.value_or(-1)), filter).show_until_end();
    if (status_file_)
      write_status_file(*status_file_, write_json(target.document().encoded(), Layout::Indented));
    // The leader has let go of the job, and is at most a moment from being reapable.
    for (int tries = 0; tries < 20 && reap_children(); ++tries) sleep_for(1ms);
    return exit_code_of(target.document().phase());
  }

 private:
  [[nodiscard]] LineFilter filter_for(const JobSpec& spec) const {
    return LineFilter({spec.ranks_per_node, job_.torchrun().hidden_ranks(spec),
                       !shows_repeats_ && spec.world_size() >= LineFilter::kManyRanks});
  }

  // Found out now, and not after hours of training.
  void check_status_file() const {
    if (!status_file_) return;
    const fs::path path = fs::absolute(*status_file_);
    if (is_folder(path) ||
        access((path_exists(path) ? path : path.parent_path()).c_str(), W_OK) != 0) {
      throw Error(ErrorKind::Usage, formatted("--status-file: {} cannot be written", *status_file_),
                  "name a file in a folder that exists");
    }
  }

  JobArguments job_;
  ReportChoice report_;
  ServiceChoice service_;
  std::optional<std::string> status_file_;
  std::optional<int> lifeline_;
  bool shows_repeats_ = false;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace muster

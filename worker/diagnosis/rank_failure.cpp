#include "worker/diagnosis/rank_failure.h"

#include <algorithm>
#include <csignal>

#include "common/sequences.h"
#include "worker/diagnosis/abort_message.h"
#include "worker/diagnosis/hardware_errors.h"
#include "worker/diagnosis/symptoms.h"
#include "worker/diagnosis/traceback.h"

namespace muster {
namespace {

constexpr std::size_t kLinesOfEvidence = 14;
// How far from the end of the output a sign of a lost peer counts, where there is no traceback.
constexpr std::size_t kLinesOfCause = 3;

Strings last_lines(const Strings& lines, std::size_t count) {
  return {lines.end() - static_cast<std::ptrdiff_t>(std::min(count, lines.size())), lines.end()};
}

// The traceback that ended the process. With any other code than Python's 1, a traceback is of an
// error that was handled.
std::optional<Traceback> fatal_traceback(const ProcessReport& process,
                                         const std::string& working_dir) {
  if (!process.exception.empty()) {
    if (!process.place) return Traceback{process.exception};
    return Traceback{process.exception, location_of(*process.place, working_dir),
                     process.place->source};
  }
  if (process.exit_code != 1 && !process.stopped) return std::nullopt;
  // A launcher's output holds those of all its ranks, and the victims' come last.
  if (auto all = find_tracebacks_of_ranks(process.last_output, working_dir); all.size() > 1) {
    for (auto& traceback : all) {
      const std::string& exception = traceback.exception;
      if (!tells_of_lost_peer(exception) && !tells_of_being_stopped(exception)) return traceback;
    }
  }
  return find_traceback(process.last_output, working_dir);
}

// Python ends a thread that asks for the GIL while it exits, and C++ frames do not allow that.
bool lost_a_thread_at_exit(const AttemptSnapshot& snapshot, const ProcessReport& process) {
  if (process.signal != SIGABRT || process.rank >= snapshot.size()) return false;
  const ProcessSnapshot* probe = snapshot.ranks[process.rank].probe;
  return probe != nullptr && !probe->native && probe->stage != ScriptStage::Running &&
         abort_message(process.last_output) == "terminate called without an active exception";
}

std::string hint_for_signal(const AttemptSnapshot& snapshot, const ProcessReport& process) {
  if (lost_a_thread_at_exit(snapshot, process)) {
    return "The script had ended, but a thread was still in native code. Join your own threads. To "
           "end the process group's, `del` the DDP model and then call destroy_process_group().";
  }
  const std::string debug = formatted("run {} under gdb, or with CUDA_LAUNCH_BLOCKING=1.",
                                      snapshot.is_native() ? "it" : "that line");
  switch (process.signal) {
    case SIGKILL:
      return formatted(
          "muster did not send it. The usual sender is the kernel, when memory runs out: look in "
          "`dmesg`, and lower {}.",
          memory_settings(snapshot));
    case SIGBUS: return "A full /dev/shm is the usual cause. Check `df /dev/shm`.";
    case SIGABRT: return "Native code gave up. Its last output should say why; else " + debug;
    case SIGSEGV:
    case SIGILL:
    case SIGFPE: return "Native code crashed. Its last output may say why; else " + debug;
    default: return "muster did not send it. Look for another program or person that did.";
  }
}

// A verdict with no subject yet: its message is what the process did.
Verdict what_happened(const AttemptSnapshot& snapshot, const ProcessReport& process,
                      bool is_plural = false) {
  const std::string& working_dir = snapshot.spec.working_dir;
  if (!process.launch_error.empty()) {
    return {
        .reason = Reason::LaunchFailed,
        .message = "could not be started: " + process.launch_error,
        .hint = process.launch_fix.empty() ? "Check the command." : sentence(process.launch_fix)};
  }
  // After an exception, a crash on the way out is beside the point.
  if (process.signal != 0 && !process.stopped && process.exception.empty()) {
    Verdict verdict{.reason = Reason::RankKilled,
                    .message = process.exit().describe(is_plural),
                    .hint = hint_for_signal(snapshot, process)};
    if (const std::string said =
            process.signal == SIGABRT ? abort_message(process.last_output) : "";
        !said.empty())
      verdict.message += formatted(" after printing \"{}\"", said);
    point_at(process.place, working_dir, verdict);
    return verdict;
  }
  if (process.exit_code == kUnseenExit && process.exception.empty()) {
    return {.reason = Reason::RankFailed,
            .message = "ended without a word, and only its launcher saw how",
            .hint =
                "Look for os._exit or a native exit(), and in `dmesg` for a kill. If muster "
                "starts the ranks itself, it sees the code or the signal."};
  }
  Verdict verdict{.reason = Reason::RankFailed,
                  .message = process.exit().describe(is_plural),
                  .hint = "Its last output should say why."};
  point_at(process.place, working_dir, verdict);
  if (const auto traceback = fatal_traceback(process, working_dir)) {
    verdict.message = "failed with " + traceback->exception;
    verdict.location = traceback->location;
    verdict.source = traceback->source;
    verdict.hint = process.last_output.empty()
                       ? "`muster logs` has the whole traceback."
                       : "The traceback in its last output shows how it got there.";
  } else if (!process.last_output.empty()) {
    verdict.message += formatted(" after printing \"{}\"", trim(process.last_output.back()));
  } else {
    verdict.hint = process.place
                       ? "It printed nothing. See what leads to that line."
                       : "It printed nothing. Look for where the program exits with that code.";
  }
  return verdict;
}

}  // namespace

const EndedProcess& first_culprit(const std::vector<EndedProcess>& processes) {
  const auto first = [&](const auto& matches) {
    return std::find_if(processes.begin(), processes.end(),
                        [&](const EndedProcess& process) { return matches(process.report); });
  };
  auto found = first(has_hardware_fault);
  if (found != processes.end()) return *found;
  found = first([](const ProcessReport& it) { return it.failed() && !is_caused_by_another(it); });
  if (found != processes.end()) return *found;
  // A rank that raised can be slower to exit than its victims.
  found = first([](const ProcessReport& it) {
    const auto traceback = it.stopped ? fatal_traceback(it, "") : std::nullopt;
    return traceback && !tells_of_another(traceback->exception);
  });
  if (found != processes.end()) return *found;
  found = first([](const ProcessReport& it) { return it.failed() && !looks_like_victim(it); });
  if (found != processes.end()) return *found;
  found = first([](const ProcessReport& it) { return it.failed(); });
  return found != processes.end() ? *found : processes.front();
}

std::optional<std::string> fatal_exception(const ProcessReport& process) {
  const auto traceback = fatal_traceback(process, "");
  return traceback ? std::optional(traceback->exception) : std::nullopt;
}

std::string fatal_error(const ProcessReport& process) {
  if (auto exception = fatal_exception(process)) return std::move(*exception);
  // An abort's cause is followed by a long native stack.
  return join(last_lines(process.last_output, process.signal == SIGABRT ? SIZE_MAX : kLinesOfCause),
              "\n");
}

bool is_caused_by_another(const ProcessReport& process) {
  if (has_hardware_fault(process)) return false;
  if (looks_like_victim(process)) return true;
  const Strings lines = split(fatal_error(process), '\n');
  return std::any_of(lines.begin(), lines.end(), [](const std::string& line) {
    return tells_of_timeout(line) || tells_of_wrong_size(line) || tells_of_mismatch(line);
  });
}

bool looks_like_victim(const ProcessReport& process) {
  if (const auto error = hardware_error_of(process)) return !error->blames_node();
  if (const auto traceback = fatal_traceback(process, "")) {
    return tells_of_lost_peer(traceback->exception);
  }
  // A victim can also crash on its way out, after its traceback.
  const auto traceback = find_traceback(process.last_output, "");
  if (traceback && tells_of_lost_peer(traceback->exception)) return true;
  // NCCL's watchdog aborts, and prints a long native stack after the cause.
  for (const auto& line : process.last_output) {
    if (process.signal == SIGABRT && contains(line, "what():") && tells_of_lost_peer(line))
      return true;
  }
  return tells_of_lost_peer(join(last_lines(process.last_output, kLinesOfCause), " "));
}

Verdict judge_failure(const AttemptSnapshot& snapshot, LaunchMode of_each,
                      const std::vector<EndedProcess>& processes) {
  const EndedProcess& culprit = first_culprit(processes);
  const Verdict first = what_happened(snapshot, culprit.report);
  const bool is_launcher = of_each == LaunchMode::Node;
  const auto ranks_of = [&](const ProcessReport& it) {
    return is_launcher ? snapshot.topology.node_of(it.rank).rank_numbers() : std::vector{it.rank};
  };
  std::vector<int> culprits;
  bool one_host = true;
  for (const auto& process : processes) {
    if (&process != &culprit) {
      if (!process.report.failed() && process.report.exception.empty()) continue;
      const Verdict own = what_happened(snapshot, process.report);
      if (own.message != first.message || own.location != first.location) continue;
    }
    append(culprits, ranks_of(process.report));
    one_host &= process.host == culprit.host;
  }
  std::sort(culprits.begin(), culprits.end());

  std::string subject = is_launcher ? "The command for " + naming(culprits) : name_ranks(culprits);
  if (one_host && snapshot.topology.node_count() > 1) subject += " on " + culprit.host;
  Verdict verdict = what_happened(snapshot, culprit.report, !is_launcher && culprits.size() > 1);
  verdict.culprits = std::move(culprits);
  verdict.message = sentence(subject + " " + verdict.message);
  if (looks_like_victim(culprit.report)) {
    verdict.hint =
        "It lost a peer that showed no failure of its own. Did another rank exit early, "
        "or make fewer collective calls?";
  }
  if (!culprit.report.last_output.empty()) {
    const auto ranks = ranks_of(culprit.report);
    verdict.evidence.push_back({"Last output of " + lowercase(name_ranks(ranks)), ranks,
                                last_lines(culprit.report.last_output, kLinesOfEvidence)});
  }
  return verdict;
}

}  // namespace muster

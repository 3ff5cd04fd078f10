#include "backends/slurm/slurm_control.h"

#include "backends/slurm/outcomes.h"
#include "common/error.h"
#include "common/os/background.h"
#include "common/os/process.h"

namespace muster {
namespace {

// Agents keep their own clock for giving a leader up, and are answered from another thread.
constexpr Duration kPatience = 20s;
// For a question that is asked again soon, while the job runs.
constexpr Duration kShortPatience = 5s;

// Slurm's SIGTERM goes to all of the job's processes, a question about it included.
constexpr int kTriesOfAQuestion = 5;

std::string run(const Strings& command, int tries = 1, Duration patience = kPatience) {
  Environment environment = current_environment();
  // These would hide things from squeue and sinfo, and make scancel pass it by.
  erase_matching(environment, {"SQUEUE_*", "SCANCEL_*", "SINFO_*", "SLURM_CLUSTERS"});
  Captured result;
  do {
    result = capture({.command = command, .environment = environment}, patience);
  } while (result.status.signal != 0 && --tries > 0);
  if (result.status.ok()) return result.output;
  throw Error(ErrorKind::Unavailable, formatted("{} {}: {}", command[0], result.status.describe(),
                                                printable(trim(result.errors))));
}

// Nothing if there is no such command, or it fails.
std::string run_if_given(const Strings& command, int tries = 1, Duration patience = kPatience) {
  try {
    return command.empty() ? "" : run(command, tries, patience);
  } catch (const Error& error) {
    print_error_later(formatted("muster-agent: {}\n", error.what()));
    return {};
  }
}

// "4:05", "3:04:05" or "2-03:04:05".
std::optional<Duration> parse_slurm_time(const std::string& text) {
  if (!contains(text, ":")) return std::nullopt;
  return parse_duration(split(text, ':').size() == 2 ? "0:" + text : text);
}

}  // namespace

void SlurmCommands::confine_to(const std::string& number, const std::string& task) {
  for (Strings* command : {&ask, &requeue, &cancel}) {
    for (std::string& word : *command) {
      if (word == number || word.ends_with("=" + number))
        word.replace(word.size() - number.size(), number.size(), task);
    }
  }
}

SlurmJobState read_job_state(std::string_view answer, int restarts,
                             const std::optional<Verdict>& suspect) {
  const Strings fields = split(trim(answer), '|');
  if (fields.size() < 4 || !parse_integer(fields[2])) return {};
  const std::string &state = fields[0], &reason = fields[1];
  const bool preempted =
      !fields[3].empty() && std::isdigit(static_cast<unsigned char>(fields[3][0])) != 0;
  const auto ended_as = [](const char* final_state) {
    return *outcome_of_slurm_state(final_state);
  };

  if (*parse_integer(fields[2]) > restarts) {
    const Verdict by_hand{.reason = Reason::Preempted,
                          .message = "Slurm requeued the job.",
                          .hint = "Someone ran `scontrol requeue`, or a node restarted."};
    return {
        true,
        Outcome::disruption(preempted ? *ended_as("PREEMPTED").verdict : suspect.value_or(by_hand)),
        true};
  }
  if (state != "COMPLETING" && !outcome_of_slurm_state(state)) {
    // Within a partition's GraceTime the job still runs, and is requeued only if it lasts it out.
    if (preempted) return {true, Outcome::disruption(*ended_as("PREEMPTED").verdict)};
    return {true};
  }
  // While Slurm ends a job, its state is COMPLETING whatever the cause.
  if (preempted) return {true, ended_as("PREEMPTED")};
  if (reason == "TimeLimit" || reason == "DeadLine") return {true, ended_as("TIMEOUT")};
  if (reason == "OutOfMemory") return {true, ended_as("OUT_OF_MEMORY")};
  if (reason == "NodeDown" || state == "NODE_FAIL") {
    return {true, suspect ? Outcome::failure(*suspect) : ended_as("NODE_FAIL")};
  }
  return {true, outcome_of_slurm_state(state).value_or(ended_as("CANCELLED"))};
}

std::optional<SlurmTime> read_job_time(std::string_view answer) {
  const Strings fields = split(trim(answer), '|');
  if (fields.size() < 6 || fields[0] != "RUNNING") return std::nullopt;
  if (fields[4] == "UNLIMITED") return SlurmTime{};
  const auto limit = parse_slurm_time(fields[4]);
  if (!limit) return std::nullopt;
  // Once the limit has passed, what is left is INVALID.
  return SlurmTime{limit, parse_slurm_time(fields[5]).value_or(0s)};
}

std::optional<SlurmTime> SlurmControl::ask_time() const {
  return read_job_time(run_if_given(commands_.ask, 1, kShortPatience));
}

SlurmJobState SlurmControl::ask(const std::optional<Verdict>& suspect) const {
  return read_job_state(run_if_given(commands_.ask, kTriesOfAQuestion), commands_.restarts,
                        suspect);
}

Strings SlurmControl::hosts_down() const {
  return split(trim(run_if_given(commands_.list_down, kTriesOfAQuestion)), '\n');
}

std::optional<std::string> SlurmControl::requeue() const {
  try {
    run(commands_.requeue);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::string SlurmControl::excluded_hosts() const {
  return std::string(trim(run_if_given(
      {"squeue", "--noheader", "--format=%x", "--jobs=" + commands_.job}, kTriesOfAQuestion)));
}

void SlurmControl::exclude_hosts(const std::string& list) const {
  run_if_given({"scontrol", "update", "JobId=" + commands_.job, "ExcNodeList=" + list},
               kTriesOfAQuestion);
}

bool SlurmControl::runs_without(const std::string& host) const {
  const Strings fields =
      split(trim(run_if_given({"squeue", "--noheader", "--states=RUNNING",
                               "--Format=RestartCnt:|,NodeList:|", "--jobs=" + commands_.job})),
            '|');
  if (fields.size() < 2 || parse_integer(fields[0]) != commands_.restarts) return false;
  const Strings hosts =
      split(trim(run_if_given({"scontrol", "show", "hostnames", fields[1]})), '\n');
  return !hosts.empty() && !contains(hosts, host);
}

void SlurmControl::cancel() const { run_if_given(commands_.cancel); }

}  // namespace muster

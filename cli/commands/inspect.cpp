#include <limits>

#include "cli/commands/commands.h"
#include "cli/inspect/likeliest_verdict.h"
#include "cli/job_arguments.h"
#include "cli/output/views.h"
#include "common/doc/codec.h"
#include "worker/diagnosis/other_stacks.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

std::string location_in(const ObservedJob& job, const ObservedRank& rank) {
  return rank.place() ? location_of(*rank.place(), job.working_dir) : "";
}

Strings limits_on(const ObservedJob& job) {
  std::map<std::string, std::vector<int>> by_cause;
  for (const ObservedRank& rank : job.ranks) {
    if (!rank.others.unread.empty()) by_cause[rank.others.unread].push_back(rank.rank);
  }
  Strings limits;
  for (const auto& [cause, ranks] : by_cause)
    limits.push_back(formatted("cannot read the stacks of {}: {}", naming(ranks), cause));
  if (!job.is_on_one_node) {
    limits.push_back(formatted("sees {} of {} ranks: run `muster inspect` on the other nodes too",
                               job.ranks.size(), job.world_size.value_or(0)));
  }
  return limits;
}

std::vector<Evidence> stacks_beside(const ObservedJob& job, const ObservedRank& rank) {
  OtherStacks stacks = rank.others;
  stacks.unread.clear();  // It is among the limits.
  return other_stacks(rank.rank, stacks, job.working_dir);
}

Value inspection_document(const ObservedJob& job, const std::optional<Verdict>& verdict) {
  Value document = Value::map({{"ranks", Value::list()}});
  for (const ObservedRank& rank : job.ranks) {
    Strings stack;
    for (const Frame& frame : rank.frames)
      stack.insert(stack.begin(), location_of(frame, job.working_dir));
    document["ranks"].items.push_back(
        Value::map({{"rank", rank.rank},
                    {"pid", rank.pid},
                    {"state", state_of(rank)},
                    {"location", location_in(job, rank)},
                    {"stack", Value::list_of(stack)},
                    {"otherStacks", encode(stacks_beside(job, rank))}}));
  }
  if (verdict) document["verdict"] = encode(*verdict);
  if (const Strings limits = limits_on(job); !limits.empty())
    document["limits"] = Value::list_of(limits);
  return document;
}

std::string inspection_text(const ObservedJob& job, const std::optional<Verdict>& verdict,
                            bool is_read) {
  std::vector<Strings> rows{{"RANK", "PID", "STATE", "LOCATION"}};
  std::vector<Evidence> stacks;
  for (const ObservedRank& rank : job.ranks) {
    rows.push_back({std::to_string(rank.rank), std::to_string(rank.pid), printable(state_of(rank)),
                    rank.place() ? printable(location_in(job, rank)) : "-"});
    for (Evidence& it : stacks_beside(job, rank)) stacks.push_back(std::move(it));
  }
  std::string text = table(rows);
  if (verdict) {
    text += formatted("\nLikeliest verdict: {}\n  {}\n{}", name_of(verdict->reason),
                      printable(verdict->message), place_and_hint(*verdict));
  } else if (is_read) {
    text += formatted("\nNo rank held the others up in the {} that muster watched.\n",
                      approximate(job.watched));
  }
  return text + evidence_text(stacks);
}

class InspectCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"PID", &pid_, "The job's launcher, such as torchrun, or any of its ranks"},
            {"--native", &native_, "Also show native frames, which pauses each rank for a moment"},
            output_.option()};
  }

  int run() override {
    const bool as_document = output_.wants_document();
    const auto pid = parse_integer(pid_);
    if (!pid || *pid < 1 || *pid > std::numeric_limits<pid_t>::max()) {
      throw Error(ErrorKind::Usage, printable(pid_) + " is not the id of a process",
                  "give the pid of torchrun or of a rank; for a job of muster's, use `muster why`");
    }
    const ObservedJob job = observe_job(find_job(static_cast<pid_t>(*pid)),
                                        native_ ? StackDepth::Native : StackDepth::Python);
    auto verdict = likeliest_verdict(job);
    for (const ObservedRank& rank : job.ranks) {
      if (verdict && !verdict->culprits.empty() && rank.rank == verdict->culprits.front())
        verdict->evidence = stacks_beside(job, rank);
    }
    const bool is_read =
        std::ranges::any_of(job.ranks, [](auto& it) { return !it.frames.empty(); });
    if (as_document) {
      output_.print(inspection_document(job, verdict));
    } else {
      print(inspection_text(job, verdict, is_read));
    }
    for (const std::string& limit : limits_on(job)) print_error(formatted("muster: {}\n", limit));
    return is_read ? 0 : kExitFailure;
  }

 private:
  std::string pid_;
  bool native_ = false;
  OutputChoice output_;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace muster

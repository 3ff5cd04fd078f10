// The part of the Supervisor that calls the roll, and does without nodes that are lost or bad.
#include <algorithm>

#include "common/error.h"
#include "jobspec/plan/device_warnings.h"
#include "worker/diagnosis/hardware_errors.h"
#include "worker/leader/master_choice.h"
#include "worker/leader/supervisor.h"

namespace muster {
namespace {

// How long a job that has enough nodes waits for the others, unless its platform says.
constexpr Duration kLastCall = 30s;
constexpr Duration kExclusion = 24h;

}  // namespace

void Supervisor::lose(int number, const std::string& how, Moment time) {
  Node& node = roster_.node(number);
  if (stage_ == Stage::Ended || std::exchange(node.lost, true)) return;
  if (node.report.signal == 0) blame_node(node, how, time);
}

void Supervisor::give_up(Node& node, const std::string& how, Moment time) {
  node.may_have_ranks = true;
  lose(node.number, how, time);
}

void Supervisor::blame_node(const Node& node, const std::string& how, Moment time) {
  if (stage_ == Stage::Ended || is_ending_by_itself()) return;
  const bool is_idle = stage_ == Stage::RollCall || stage_ == Stage::Pausing;
  // Spares go with the rest when the whole launch is stopped, and may be the first to say so.
  if (!node.place && (node.report.signal != 0 || roster_.node(0).lost)) return;
  if (!node.place || (is_idle && may_do_without_some())) {
    Verdict loss = lost_node(node, how);
    loss.culprits.clear();
    loss.message += " The job goes on without that node.";
    return warn(std::move(loss), time);
  }
  // Ranks that only lost a peer are explained by it; a failure of their own came first.
  if (stage_ == Stage::Stopping && (cause_ || finding_ || has_true_failure_)) return;
  // A node that is being taken away leaves the ranks time to save.
  const bool is_evicted = node.report.signal != 0 && can_regroup();
  fail(lost_node(node, how), is_evicted ? spec_.failure_policy.grace_period : grace_after_failure(),
       time);
}

Verdict Supervisor::lost_node(const Node& node, const std::string& how) const {
  const bool answered = node.heard_at.has_value();
  return {.reason = answered ? Reason::NodeLost : Reason::LaunchFailed,
          .culprits = ranks_of(node),
          .message = sentence(formatted("The agent on {} {}", name_of_node(node), how)),
          .hint = answered
                      ? "Did the machine go down, run out of memory or lose its network, or did "
                        "someone kill muster-agent?"
                      : "What it printed is in muster.log, in the launch's directory."};
}

std::optional<Verdict> Supervisor::suspect(Moment time) const {
  for (const Node* node : roster_.members()) {
    if (node->heard_at && time.steady >= *node->heard_at + 2 * report_interval(spec_))
      return lost_node(*node, "has been silent for " + approximate(time.steady - *node->heard_at));
  }
  return std::nullopt;
}

void Supervisor::check_nodes(Moment time) {
  const Duration timeout = spec_.failure_policy.node_timeout;
  for (const Node& node : roster_.all()) {
    if (node.heard_at && !node.lost && time.steady >= *node.heard_at + timeout)
      lose(node.number, "has been silent for " + format_duration(timeout), time);
  }
}

// A node that was lost between attempts was let go for a spare, which may be lost in its turn.
void Supervisor::check_replacements(Moment time) {
  const auto gone = std::ranges::find_if(
      roster_.members(), [](const Node* it) { return it->lost || it->report.signal != 0; });
  if (gone != roster_.members().end() && !may_do_without_some())
    fail(lost_node(**gone, "was lost, and no node is left to take its place"), 0s, time);
}

void Supervisor::condemn(Node& node, Verdict fault, Moment time) {
  if (node.fault) return;
  if (const std::string& host = node.report.machine; !host.empty()) {
    exclude(status_.excluded_nodes,
            {host, fault.reason, shorten(fault.message, 300), time.wall + kExclusion});
    events_.push_back(Event::normal(
        "NodeExcluded",
        formatted("{} is avoided for {}. {}", host, format_duration(kExclusion), fault.message),
        time.wall));
  }
  node.fault = std::move(fault);
}

// Once for each attempt that failed.
void Supervisor::blame_machines(const Verdict& verdict, Moment time) {
  if (std::exchange(judged_attempt_, attempt_) == attempt_) return;
  std::optional<int> place;
  if (!verdict.culprits.empty()) place = topology_.node_of(verdict.culprits.front()).index;
  if (place && !topology_.nodes[*place].has(verdict.culprits.back())) place.reset();
  const auto is_hardware = [&](const EndedProcess& it) {
    return topology_.node_of(it.report.rank).index == place && has_hardware_fault(it.report);
  };
  if (place && verdict.reason == Reason::HardwareFault &&
      std::ranges::any_of(ended_processes(), is_hardware))
    condemn(*roster_.members()[*place], verdict, time);

  const bool is_unexplained = verdict.reason == Reason::RankKilled ||
                              verdict.reason == Reason::RankStalled ||
                              verdict.reason == Reason::BadDevice;
  if (Node* node = roster_.note_failure(is_unexplained ? place : std::nullopt)) {
    Verdict fault = verdict;
    fault.message = formatted("{} failed again and again, whichever ranks it ran. {}",
                              node->report.host, verdict.message);
    condemn(*node, std::move(fault), time);
  }
  last_reason_ = verdict.reason;
}

void Supervisor::blame_benched_node(Moment time) {
  if (Node* node = roster_.note_success()) {
    condemn(*node,
            {.reason = last_reason_,
             .message = formatted("Ranks failed twice in a row on {}, and finished on a spare.",
                                  node->report.host)},
            time);
  }
}

bool Supervisor::has_bad_node() const {
  return std::ranges::any_of(roster_.members(),
                             [](const Node* it) { return it->fault.has_value(); });
}

bool Supervisor::can_regroup() const {
  return spec_.outlives_a_node() && roster_.has_enough(spec_.fewest_nodes());
}

bool Supervisor::may_do_without_some() const {
  if (stage_ != Stage::RollCall) return can_regroup();
  return spec_.outlives_a_node() && roster_.may_have_enough(spec_.fewest_nodes());
}

void Supervisor::fail_roll_call(Verdict verdict, Moment time, std::optional<int> number) {
  if (stage_ != Stage::RollCall) return;
  if (number) {
    Node& node = roster_.node(*number);
    verdict.culprits = ranks_of(node);
    node.lost = spec_.outlives_a_node();
    if (may_do_without_some()) return warn(std::move(verdict), time);
  }
  fail(std::move(verdict), 0s, time);
}

// Returns whether one of them has ended the launch.
bool Supervisor::heed_troubles(Moment time) {
  for (const Node& node : roster_.all()) {
    if (!node.fault && !node.report.trouble) continue;
    Verdict verdict = node.fault ? *node.fault : *node.report.trouble;
    if (node.fault) verdict.culprits = ranks_of(node);
    if (may_do_without_some()) {
      verdict.culprits.clear();
      warn(std::move(verdict), time);
    } else {
      end(node.fault && launch_.can_move ? Outcome::disruption(std::move(verdict))
                                         : Outcome::failure(std::move(verdict)));
      return true;
    }
  }
  return false;
}

void Supervisor::call_roll(Moment time) {
  if (heed_troubles(time)) return;
  std::vector<int> absent, unready;
  for (const Node& node : roster_.all()) {
    if (!node.report.ready && !node.is_out())
      (node.heard_at ? unready : absent).push_back(node.number);
  }
  const Duration timeout = spec_.failure_policy.start_timeout;
  const bool is_late = time.steady >= roll_call_began_ + timeout;
  if (can_regroup() && !enough_since_) enough_since_ = time.steady;
  const bool all_members_ready =
      std::ranges::all_of(roster_.members(), [](const Node* it) { return it->is_usable(); });
  const bool is_whole = roster_.has_enough(spec_.nodes);
  const Duration last_call = is_whole ? kLastCall : launch_.last_call.value_or(kLastCall);
  const bool starts =
      all_members_ready ||
      (can_regroup() && ((absent.empty() && unready.empty()) || is_late ||
                         time.steady >= enough_since_.value_or(time.steady) + last_call));
  if ((absent.empty() || starts) && !limit_from_) {
    limit_from_ = time.steady;
    account().bring_up_to(time.wall);
    account().rebook(time.steady - started_at_, TimeUse::Starting, TimeUse::Queued);
  }
  if (starts) {
    if (!awaits_first_checks(time)) stage_ = Stage::Pausing;
    return;
  }

  const std::vector<int>& late = absent.empty() ? unready : absent;
  const std::string who =
      late.size() == 1 ? name_of_node(roster_.node(late[0])) : "nodes " + ranges(late);
  const char* what = !absent.empty()                      ? "answer the roll call"
                     : roster_.node(late[0]).report.check ? "finish its check"
                     : spec_.setup.empty()                ? "list the GPUs"
                                                          : "finish `setup`";
  status_.message = formatted("Waiting for {} to {}.", who, what);
  if (!is_late) return;
  roll_call_timed_out_ = !absent.empty();
  fail({.reason = Reason::LaunchFailed,
        .message =
            sentence(formatted("After {}, {} did not {}", format_duration(timeout), who, what)),
        .hint = "If it is only slow, raise `failurePolicy.startTimeout`."},
       0s, time);
}

// Before each attempt. Returns false if it has ended the launch.
bool Supervisor::place_ranks(Moment time) {
  // With too few others, a bad node is given another chance.
  const bool changed = roster_.has_enough(spec_.fewest_nodes()) && roster_.fill(spec_.nodes);
  if (changed) topology_ = Topology::of(spec_, static_cast<int>(roster_.members().size()));
  if (!changed && !std::exchange(must_place_ranks_, false)) return true;
  std::vector<NodeOffer> offers;
  std::vector<const NodeReport*> reports;
  for (const Node* node : roster_.members()) {
    offers.push_back({node->report.host, node->report.gpus, node->report.gpu_fault});
    reports.push_back(&node->report);
  }
  if (!launch_.master_choices.empty()) {
    auto choice = choose_master(launch_.master_choices, reports, topology_);
    if (auto* verdict = std::get_if<Verdict>(&choice)) {
      fail(std::move(*verdict), 0s, time);
      return false;
    }
    launch_.master.addr = std::get<std::string>(choice);
    status_.master = launch_.master;
  }
  try {
    topology_ = plan_ranks(spec_, offers);
    are_ranks_placed_ = true;
  } catch (const Error& error) {
    fail({.reason = Reason::BadDevice,
          .message = sentence(error.what()),
          .hint = sentence(error.fix())},
         0s, time);
    return false;
  }
  for (Verdict& warning : device_warnings(spec_, offers)) warn(std::move(warning), time);
  return true;
}

std::vector<int> Supervisor::ranks_of(const Node& node) const {
  return node.place ? topology_.nodes.at(*node.place).rank_numbers() : std::vector<int>();
}

std::string Supervisor::name_of_node(const Node& node) const {
  std::string host = node.report.host;
  if (host.empty() && node.number < std::ssize(launch_.hosts)) host = launch_.hosts[node.number];
  if (host.empty()) return formatted("node {}", node.number);
  return roster_.all().size() == 1 ? host : formatted("{} (node {})", host, node.number);
}

}  // namespace muster

// The part of the Supervisor that has nodes checked, and acts on what is found.
#include <algorithm>

#include "common/sequences.h"
#include "worker/diagnosis/hardware_errors.h"
#include "worker/leader/supervisor.h"

namespace muster {
namespace {

bool may_come_of_a_gpu(const Verdict& verdict) {
  switch (verdict.reason) {
    case Reason::RankKilled:
    case Reason::RankStalled:
    case Reason::BadDevice: return true;
    case Reason::RankFailed:
      return contains_any(lowercase(verdict.message),
                          {"cuda", "cublas", "cudnn", "nccl", "hip error", "hipblas", "miopen"});
    default: return false;
  }
}

// `first` is the failure that the verdict describes, if a process has failed.
bool lacks_a_culprit(const Verdict& verdict, const ProcessReport* first) {
  const bool is_collateral = first != nullptr && is_caused_by_another(*first);
  switch (verdict.reason) {
    case Reason::RankStalled: return verdict.culprits.empty();
    // A link has two ends.
    case Reason::HardwareFault: return first == nullptr || !has_hardware_fault(*first);
    case Reason::RankFailed:
    case Reason::RankKilled:
      return is_collateral || contains(verdict.message, "unhandled system error");
    default: return false;
  }
}

}  // namespace

// A job that may well run on a node does so, if it has no other. Later jobs still avoid the node.
void Supervisor::pardon_nodes(Moment time) {
  std::erase_if(pardonable_, [&](const auto& entry) {
    const auto [number, was_avoided] = entry;
    Node& node = roster_.node(number);
    const auto others = std::ranges::count_if(roster_.all(), &Node::is_usable);
    if (!node.place || (launch_.can_move && !was_avoided) ||
        (number != 0 && others >= spec_.fewest_nodes()))
      return false;
    warn(*std::exchange(node.fault, std::nullopt), time);
    return true;
  });
}

void Supervisor::heed_checks(Moment time) {
  for (CheckFinding& found : checks_.advance(roster_, spec_.gpus_per_node() > 0, time.steady)) {
    if (found.node) {
      Node& node = roster_.node(*found.node);
      if (found.is_fatal) {
        if (pardonable_.erase(node.number) > 0) node.fault.reset();
      } else if (!node.fault) {
        pardonable_[node.number] = std::ranges::count(status_.excluded_nodes, node.report.machine,
                                                      &ExcludedNode::node) > 0;
      }
      if (!node.place) warn(found.verdict, time);
      condemn(node, std::move(found.verdict), time);
    } else if (found.is_fatal && stage_ == Stage::RollCall) {
      fail(std::move(found.verdict), 0s, time);
    } else if (stage_ != Stage::Ended) {
      warn(std::move(found.verdict), time);
    }
  }
  pardon_nodes(time);
  if (checks_.take_change()) ++version_;
}

bool Supervisor::awaits_first_checks(Moment time) {
  const auto count_out = [&] { return std::ranges::count_if(roster_.all(), &Node::is_out); };
  const auto out_before = count_out();
  heed_checks(time);
  // The roll is then called again, without them.
  if (stage_ != Stage::RollCall || count_out() > out_before) return true;
  checks_.begin_launch(roster_, time.steady);
  if (checks_.take_change()) ++version_;
  if (checks_.is_busy()) status_.message = checks_.progress(roster_);
  return checks_.is_busy();
}

bool Supervisor::awaits_checks(Verdict& verdict, Moment time) {
  const auto& members = roster_.members();
  const auto is_gone = [](const Node* node) { return node->lost || node->report.signal != 0; };
  if (cancellation_ || ranks_excused_ || renewal_ || is_out_of_time(time) ||
      std::ranges::any_of(members, is_gone))
    return false;
  const std::vector<EndedProcess> ended = ended_processes();
  const bool is_unclear =
      topology_.node_count() > 1 &&
      lacks_a_culprit(verdict, finding_ || ended.empty() ? nullptr : &first_culprit(ended).report);
  const bool may_go_on = spec_.failure_policy.allows_restarts(status_.restarts) ||
                         spec_.outlives_a_node() || launch_.can_move;
  checks_.begin_after_failure(
      roster_,
      {.gpus = may_come_of_a_gpu(verdict),
       .everything = is_unclear,
       .pairs = is_unclear && !spec_.runtime && may_go_on && may_replace_nodes(verdict, time),
       .pairs_use_gpus = topology_.nodes.front().dist_backend == "nccl"},
      time.steady);
  if (checks_.take_change()) ++version_;
  if (checks_.is_busy()) {
    status_.message = verdict.message + " " + checks_.progress(roster_);
    return true;
  }
  const auto bad = std::ranges::find_if(
      members, [&](const Node* node) { return node->fault && checks_.has_blamed(node->number); });
  if (bad == members.end()) return false;
  Verdict fault = *(*bad)->fault;
  fault.culprits = ranks_of(**bad);
  fault.message += " Before that: " + verdict.message;
  append(fault.evidence, std::move(verdict.evidence));
  verdict = std::move(fault);
  return false;
}

}  // namespace muster

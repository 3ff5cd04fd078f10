#include "worker/leader/check_findings.h"

#include <algorithm>

#include "common/sequences.h"

namespace muster {
namespace {

constexpr std::size_t kMostLinksNamed = 5;

// Nodes that are rehearsed on one machine have one name.
std::string checked_name(const Roster& roster, int number) {
  const std::string& host = roster.node(number).report.host;
  return roster.all().size() == 1 ? host : formatted("{} (node {})", host, number);
}

CheckFinding blame(const Roster& roster, int number, const std::string& what,
                   const std::string& look_at, bool is_fatal) {
  const std::string name = checked_name(roster, number);
  return {{.reason = Reason::HardwareFault,
           .message = formatted("{} failed its check: {}.", name, what),
           .hint = formatted("Show the administrator of {} this, and its {}. To run there anyway, "
                             "set `failurePolicy.checkNodes: false`.",
                             name, look_at)},
          number,
          is_fatal};
}

std::string gpu_logs(const CheckReport& check) {
  return check.has_amd_gpus ? "`amd-smi metric --ecc` and `dmesg`"
                            : "`nvidia-smi -q` and the Xid lines of its `dmesg`";
}

}  // namespace

std::vector<CheckFinding> judge_machines(const Roster& roster, const CheckedNodes& nodes,
                                         bool needs_gpus) {
  int checked = 0, with_gpus = 0;
  std::map<std::string, int> failing;
  for (const Roster::Node& node : roster.all()) {
    if (!node.report.ready || !node.report.check) continue;
    ++checked;
    with_gpus += node.report.check->machine.gpus_answered ? 1 : 0;
    for (const auto& [part, error] : node.report.check->machine.errors) ++failing[part];
  }
  std::vector<CheckFinding> findings;
  for (const Roster::Node* node : nodes) {
    const CheckReport& check = *node->report.check;
    const std::size_t before = findings.size();
    if (!check.machine.gpu_faults.empty()) {
      findings.push_back(blame(roster, node->number, join(check.machine.gpu_faults, "; "),
                               gpu_logs(check), needs_gpus));
    }
    for (const auto& [part, error] : check.machine.errors) {
      const bool is_driver = part == kDriverPart;
      const int healthy = is_driver ? with_gpus : checked - failing[part];
      const bool lacks_folder = part == kCheckpointPart && check.without_folder;
      if (healthy >= failing[part]) {
        findings.push_back(blame(roster, node->number, "it " + error,
                                 is_driver ? gpu_logs(check) : "`df` and `mount`", lacks_folder));
      } else if (lacks_folder && findings.size() == before) {
        findings.push_back({.verdict = *check.without_folder, .is_fatal = true});
      } else if (healthy > 0) {
        findings.push_back(
            {{.reason = Reason::LaunchFailed,
              .message = formatted("{} {}.", checked_name(roster, node->number), error),
              .hint = "Most of the job's nodes fail so, so none is blamed. Check the job's paths "
                      "and modules."}});
      }
    }
  }
  return findings;
}

std::vector<CheckFinding> judge_links(const Roster& roster,
                                      const std::map<int, CheckOrder>& orders) {
  struct Link {
    int from, to;
  };
  std::vector<Link> broken;
  std::set<int> reach_some, reached_by_some;
  for (const auto& [from, order] : orders) {
    for (const CheckPeer& peer : order.peers) {
      if (roster.node(peer.node).is_out()) continue;
      if (std::ranges::count(roster.node(from).report.check->unreached, peer.node) > 0) {
        broken.push_back({from, peer.node});
      } else {
        reach_some.insert(from);
        reached_by_some.insert(peer.node);
      }
    }
  }
  // One broken link may be either end's. Two, whose other ends work, are the node's that has both.
  std::map<int, Strings> unreached_by, unable_to_reach;
  Strings lines;
  for (const auto& [from, to] : broken) {
    if (reach_some.contains(from)) unreached_by[to].push_back(checked_name(roster, from));
    if (reached_by_some.contains(to)) unable_to_reach[from].push_back(checked_name(roster, to));
    lines.push_back(
        formatted("{} cannot connect to {}", checked_name(roster, from), checked_name(roster, to)));
  }
  constexpr const char* kLookAt = "firewall and `ip address`";
  std::vector<CheckFinding> findings;
  for (const auto& [node, others] : unreached_by) {
    if (others.size() > 1)
      findings.push_back(
          blame(roster, node, join(others, " and ") + " cannot connect to it", kLookAt, false));
  }
  for (const auto& [node, others] : unable_to_reach) {
    if (others.size() > 1)
      findings.push_back(
          blame(roster, node, "it cannot connect to " + join(others, " or "), kLookAt, false));
  }
  if (!findings.empty() || lines.empty()) return findings;
  keep_first(lines, kMostLinksNamed);
  return {{{.reason = Reason::Unreachable,
            .message = join(lines, "; ") + ".",
            .hint = "Ranks need TCP between all nodes, on any port, and may hang without it. Look "
                    "for a firewall, a NetworkPolicy or a dead link."}}};
}

CheckFinding blame_for_pairs(const Roster& roster, const PairSearch::Culprit& culprit) {
  Strings partners, lines;
  bool has_failed = true;
  for (const auto& [pair, error, seconds] : culprit.trials) {
    partners.push_back(checked_name(roster, pair.first == culprit.node ? pair.second : pair.first));
    lines.push_back(formatted(
        "with {}: {}", partners.back(),
        error.empty() ? formatted("{:.2f}s, against {:.2f}s", seconds, culprit.usual_seconds)
                      : error));
    has_failed &= !error.empty();
  }
  CheckFinding finding =
      blame(roster, culprit.node,
            formatted("a collective {} with {}, and other pairs passed",
                      has_failed ? "failed" : "was slow", join(partners, " and with ")),
            "`dmesg` and `ibstat`", has_failed);
  finding.verdict.evidence.push_back({"The collectives in pairs", {}, std::move(lines)});
  return finding;
}

}  // namespace muster

// The texts are those of CUDA's runtime, its driver, NCCL and PyTorch.
#include "worker/diagnosis/hardware_errors.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "worker/diagnosis/post_mortem.h"
#include "worker/diagnosis/rules.h"

namespace muster {
namespace {

using testing::HasSubstr;

const std::string kEcc = "CUDA error: uncorrectable ECC error encountered";
const std::string kRemote = "NCCL error: remote process exited or there was a network error";
const std::string kFellOff = "NVRM: Xid (PCI:0000:3b:00): 79, pid=47, GPU has fallen off the bus.";
const std::string kPortError = "NET/IB : mlx5_2:1 Got non-fatal async event: port error(10)";

std::string completion(const std::string& status) {
  return "NET/IB: Got completion from peer 192.0.2.2<40123> with status=" + status +
         " opcode=IBV_WC_SEND(0) vendor_err=129  hca mlx5_1";
}

const std::string kRetries = completion("IBV_WC_RETRY_EXC_ERR(12)");

ProcessReport failed_with(const std::string& exception, const Strings& before = {},
                          const Strings& after = {}) {
  Strings output = before;
  output.insert(
      output.end(),
      {"Traceback (most recent call last):", "  File \"/w/train.py\", line 7, in main", exception});
  output.insert(output.end(), after.begin(), after.end());
  return {.ended = true, .exit_code = 1, .last_output = output};
}

ProcessReport aborted(const std::string& cause) {
  Strings output{"box:7:9 [0] p2p.cc:688 NCCL WARN " + cause, "  what():  " + kRemote};
  output.resize(20, "frame #1: <unknown function>");
  return {.ended = true, .signal = SIGABRT, .last_output = output};
}

// Each rank has a node, with GPU 5. They failed in the order of their numbers.
Verdict verdict_on(std::vector<ProcessReport> ranks) {
  const JobSpec spec{.nodes = static_cast<int>(ranks.size()), .working_dir = "/w"};
  std::vector<NodeReport> nodes(ranks.size());
  std::vector<const NodeReport*> reports;
  std::vector<NodeOffer> offers;
  std::vector<EndedProcess> ended;
  for (int rank = 0; rank < spec.nodes; ++rank) {
    ranks[rank].rank = rank;
    nodes[rank].host = formatted("node{}", rank);
    nodes[rank].processes = {ranks[rank]};
    reports.push_back(&nodes[rank]);
    offers.push_back({nodes[rank].host, {"5"}});
    if (ranks[rank].failed()) ended.push_back({nodes[rank].host, ranks[rank]});
  }
  return post_mortem(survey(spec, plan_ranks(spec, offers), {}, reports), ended, std::nullopt);
}

TEST(HardwareErrors, AreToldFromBugs) {
  const struct {
    Strings lines;
    std::string want;
  } cases[] = {
      {{kEcc}, "node: "},
      {{"Cuda failure 'uncorrectable NVLink error detected during the execution'"}, "node: "},
      {{kFellOff}, "node: PCI:0000:3b:00"},
      {{"NVRM: Xid (PCI:0000:3b:00): 31, pid=47, MMU Fault"}, "none"},
      {{"NVRM: Xid (PCI:0000:3b:00): 94, pid=47, Contained"}, "none"},
      {{"CUDA error: an illegal memory access was encountered", kFellOff}, "none"},
      {{"CUDA error: device-side assert triggered", completion("4")}, "none"},
      {{"CUDA error: unspecified launch failure"}, "none"},
      {{"NET/IB : mlx5_3:1 async fatal event: local catastrophic error"}, "node: mlx5_3"},
      {{completion("IBV_WC_FATAL_ERR(19)")}, "node: mlx5_1"},
      {{completion("IBV_WC_LOC_LEN_ERR(1)")}, "none"},
      {{kRetries}, "link: mlx5_1"},
      {{completion("12")}, "link: mlx5_1"},
      {{"NET/IB : Got completion from peer 192.0.2.2<1> with error 12, opcode 0"}, "link: "},
      {{kPortError}, "none"},
      {{kPortError, kRetries}, "node: mlx5_2"}};
  for (const auto& c : cases) {
    const auto error = find_hardware_error(c.lines);
    EXPECT_EQ(!error ? "none" : (error->blames_node() ? "node: " : "link: ") + error->device,
              c.want)
        << c.lines[0];
  }
}

TEST(HardwareErrors, NameTheNodeAndTheDeviceOfAOneNodeJob) {
  const Verdict verdict = verdict_on({failed_with("torch.AcceleratorError: " + kEcc)});
  EXPECT_EQ(verdict.reason, Reason::HardwareFault);
  EXPECT_EQ(verdict.message,
            "Rank 0 met an uncorrectable ECC error on GPU 5 of node0: \"" + kEcc + "\".");
}

TEST(HardwareErrors, AreBlamedBeforeTheirVictimsAndAfterALostLinksCause) {
  using enum Reason;
  const ProcessReport killed{.ended = true, .signal = SIGKILL};
  const ProcessReport finished{.ended = true};
  const struct {
    const char* name;
    std::vector<ProcessReport> ranks;
    Reason reason;
    int culprit;
  } cases[] = {
      {"a victim aborts alike", {aborted(kRetries), aborted(completion("19"))}, HardwareFault, 1},
      {"a victim has an error of its own",
       {failed_with("RuntimeError: CUDA error: unspecified launch failure"),
        failed_with("RuntimeError: " + kEcc)},
       HardwareFault,
       1},
      {"below the exception",
       {failed_with("DistBackendError: " + kRemote, {}, {"Last error:", completion("19")})},
       HardwareFault,
       0},
      {"retries after a kill", {aborted(kRetries), killed}, RankKilled, 1},
      {"retries after a bug", {aborted(kRetries), failed_with("ValueError: x")}, RankFailed, 1},
      {"retries after an exit", {aborted(kRetries), finished}, RankLeft, 1},
      {"retries alone", {aborted(kRetries), {}}, HardwareFault, 0},
      {"retries, and then a refused call",
       {failed_with("RuntimeError: NCCL communicator was aborted after a previous error",
                    {kRetries}),
        {}},
       HardwareFault,
       0},
      {"an error that was handled", {failed_with("ValueError: x", {kEcc})}, RankFailed, 0},
      {"NCCL's memory",
       {failed_with("RuntimeError: NCCL AllReduce failed: unhandled cuda error", {},
                    {"[rank0]: NCCL Last Error: Cuda failure 2 'out of memory'"})},
       OutOfMemory,
       0},
      {"an older NCCL's memory",
       {failed_with("DistBackendError: NCCL error in: a.cpp:1, unhandled cuda error", {},
                    {"[rank0]: Last error:", "[rank0]: Failed to CUDA calloc 10485760 bytes"})},
       OutOfMemory,
       0}};
  for (const auto& c : cases) {
    const Verdict verdict = verdict_on(c.ranks);
    EXPECT_EQ(name_of(verdict.reason), name_of(c.reason)) << c.name;
    EXPECT_EQ(verdict.culprits, std::vector{c.culprit}) << c.name;
  }
}

TEST(HardwareErrors, AreFoundWhileAFinallyHoldsThem) {
  const JobSpec spec{.ranks_per_node = 2};
  ProcessSnapshot held;
  held.raised = Raised{.text = "AcceleratorError: " + kEcc};
  held.channels = {{.gpu = "6 (abc)"}};
  const Topology topology = Topology::requested(spec);
  const AttemptSnapshot snapshot{
      spec, topology, {}, {{.rank = 0}, {.rank = 1, .host = "box", .probe = &held}}};
  const Verdict verdict = hidden_exception(snapshot).value();
  EXPECT_EQ(verdict.reason, Reason::HardwareFault);
  EXPECT_THAT(verdict.message, HasSubstr("ECC error on GPU 6 (abc) of box"));
}

TEST(HardwareErrors, ALinkIsNamedByItsAdapterAndItsPeer) {
  EXPECT_THAT(verdict_on({aborted(kRetries), {}}).message,
              HasSubstr("on the link from adapter mlx5_1 of node0: \"NET/IB: Got completion from "
                        "peer 192.0.2.2"));
}

}  // namespace
}  // namespace muster

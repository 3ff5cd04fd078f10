// What muster makes of what ranks say: their tracebacks, their endings and their messages.
#include <gtest/gtest.h>

#include "common/doc/codec.h"
#include "worker/agent/rank_socket.h"
#include "worker/diagnosis/rank_failure.h"
#include "worker/diagnosis/traceback.h"

namespace muster {
namespace {

const std::string kHeading = "Traceback (most recent call last):\n";
const std::string kUserFrame = "  File \"/w/train.py\", line 42, in save\n    dist.barrier()\n";
const std::string kTorchFrame =
    "  File \"/w/.venv/lib/python3.11/site-packages/torch/distributed/distributed_c10d.py\", line "
    "4640, in barrier\n    work.wait()\n    ^^^^^^^^^^^\n";
const std::string kPeerClosed =
    "RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] Connection closed by peer "
    "[127.0.0.1]:41873";

std::string raised(const std::string& exception) {
  return kHeading + kUserFrame + kTorchFrame + exception + "\n";
}

std::string marked(int rank, const std::string& text) {
  std::string result;
  for (const auto& line : split(trim(text), '\n'))
    result += formatted("[rank{}]: {}\n", rank, line);
  return result;
}

ProcessReport exited(int rank, int code, const std::string& output = "") {
  return {.rank = rank, .ended = true, .exit_code = code, .last_output = split(trim(output), '\n')};
}

ProcessReport killed(int rank, int signal, const std::string& output = "") {
  ProcessReport process = exited(rank, 0, output);
  process.signal = signal;
  return process;
}

ProcessReport stopped(int rank, const std::string& output) {
  ProcessReport process = killed(rank, SIGTERM, output);
  process.stopped = true;
  return process;
}

TEST(Traceback, NamesTheInnermostLineOfTheUsersCode) {
  const std::string found = "train.py:42 in save | dist.barrier() | ValueError: x";
  const struct {
    const char* name;
    std::string output, want;
  } cases[] = {
      {"plain", "epoch 1\n" + raised("ValueError: x") + "bye", found},
      {"marked by PyTorch", marked(1, raised("ValueError: x")), found},
      {"its start cut off", kUserFrame + "ValueError: x", found},
      {"chained",
       raised("KeyError: 1") +
           "\nDuring handling of the above exception, another exception occurred:\n\n" +
           raised("ValueError: x"),
       found},
      {"then the launcher's own",
       raised("ValueError: x") + kHeading + "  File \"/env/bin/torchrun\", line 8, in <module>\n" +
           kTorchFrame + "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
       found},
      {"generated code",
       kHeading + kUserFrame + "  File \"<string>\", line 4, in __init__\nValueError: x", found},
      {"another thread's line", kHeading + kUserFrame + "step 12 loss 0.3\nValueError: x", found},
      {"python -c", kHeading + "  File \"<string>\", line 1, in <module>\nAssertionError",
       "<string>:1 in <module> |  | AssertionError"},
      {"syntax", "  File \"/lib/python_jobs/a.py\", line 3\n    x = (\n        ^\nSyntaxError: no",
       "/lib/python_jobs/a.py:3 | x = ( | SyntaxError: no"},
      {"only libraries", kHeading + kTorchFrame + "OSError: x", " |  | OSError: x"},
      {"a printed stack", kUserFrame + "saving the model", "none"},
      {"faulthandler", "  File \"/w/train.py\", line 42 in save\nTerminated", "none"},
      {"no traceback", "ValueError: x", "none"}};
  for (const auto& c : cases) {
    const auto it = find_traceback(split(c.output, '\n'), "/w");
    EXPECT_EQ(it ? join({it->location, it->source, it->exception}, " | ") : "none", c.want)
        << c.name;
  }
}

Verdict judge(const JobSpec& spec, const std::vector<EndedProcess>& ended) {
  return judge_failure({spec, Topology::requested(spec)}, spec.launch, ended);
}

TEST(RankFailure, TellsVictimsFromCulprits) {
  const std::string reset =
      "RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:525] Read error "
      "[127.0.0.1]:1: Connection reset by peer";
  const std::string native_stack = "\nframe #0: a\nframe #1: b\nframe #2: c\nframe #3: d";
  const struct {
    ProcessReport process;
    bool victim;
  } cases[] = {
      {exited(0, 1, raised(kPeerClosed)), true},
      {exited(0, 1, marked(0, raised(reset))), true},
      {exited(0, 1, raised("torch.distributed.DistNetworkError: Failed to recv, got 0 bytes.")),
       true},
      {exited(0, 1, raised("torch.distributed.DistNetworkError: failed to recv, got 0 bytes")),
       true},
      {exited(0, 1,
              raised("torch.distributed.DistBackendError: [1] is setting up NCCL communicator, but "
                     "store->get('0') got error: Connection reset by peer")),
       true},
      {killed(0, SIGABRT,
              "  what():  [Rank 0] Process group watchdog thread terminated with exception: NCCL "
              "error: remote process exited or there was a network error" +
                  native_stack),
       true},
      {killed(0, SIGABRT, raised(kPeerClosed) + "terminate called" + native_stack), true},
      {exited(0, 1, "Connection closed by peer"), true},
      {exited(0, 1, raised("ConnectionResetError: [Errno 104] Connection reset by peer")), false},
      {exited(0, 1,
              raised("ValueError: x") +
                  "[W1 TCPStore.cpp:125] recvValue failed: Failed to recv, got 0 bytes."),
       false},
      {killed(0, SIGABRT, "  what():  CUDA error: an illegal memory access" + native_stack), false},
      {killed(0, SIGKILL), false}};
  for (const auto& c : cases) {
    EXPECT_EQ(looks_like_victim(c.process), c.victim) << join(c.process.last_output, "\n");
  }
}

TEST(RankFailure, BlamesTheCulprit) {
  const ProcessReport victim = exited(0, 1, raised(kPeerClosed));
  const std::string error = raised("ValueError: x");
  const struct {
    std::vector<ProcessReport> processes;
    std::string want;
  } cases[] = {
      {{victim, exited(1, 1, error)}, "RankFailed 1: Rank 1 failed with ValueError: x."},
      {{victim, stopped(1, error)}, "RankFailed 1: Rank 1 failed with ValueError: x."},
      {{victim,
        stopped(
            1, raised("RuntimeError: DataLoader worker (pid 7) is killed by signal: Terminated."))},
       "RankFailed 0: Rank 0 failed with " + kPeerClosed + "."},
      {{victim, killed(2, SIGKILL), killed(1, SIGKILL)},
       "RankKilled 1-2: Ranks 1-2 were killed by SIGKILL."},
      {{exited(1, 9), exited(0, 3)}, "RankFailed 1: Rank 1 exited with code 9."},
      {{exited(0, 3, error + "gave up")},
       "RankFailed 0: Rank 0 exited with code 3 after printing \"gave up\"."},
      {{{.ended = true, .launch_error = "no such program"}},
       "LaunchFailed 0: Rank 0 could not be started: no such program."}};
  for (const auto& c : cases) {
    std::vector<EndedProcess> ended;
    ended.reserve(c.processes.size());
    for (const auto& process : c.processes) ended.push_back({.host = "box", .report = process});
    const Verdict it = judge({.ranks_per_node = 3}, ended);
    EXPECT_EQ(formatted("{} {}: {}", name_of(it.reason), ranges(it.culprits), it.message), c.want);
  }
}

TEST(RankFailure, FindsTheCulpritsTracebackInALaunchersOutput) {
  const JobSpec spec{
      .nodes = 2, .ranks_per_node = 2, .launch = LaunchMode::Node, .working_dir = "/w"};
  const ProcessReport launcher =
      exited(2, 1, marked(3, raised("ValueError: x")) + marked(2, raised(kPeerClosed)));
  const Verdict verdict = judge(spec, {{.host = "a", .report = exited(0, 1, raised(kPeerClosed))},
                                       {.host = "b", .report = launcher}});
  EXPECT_EQ(verdict.message, "The command for ranks 2-3 on b failed with ValueError: x.");
  EXPECT_EQ(verdict.location, "train.py:42 in save");
  EXPECT_EQ(verdict.source, "dist.barrier()");
  EXPECT_EQ(verdict.evidence.at(0).lines, launcher.last_output);
}

TEST(RankMessage, KeepsOnlyWhatIsWellFormed) {
  const struct {
    std::string line, want;
  } cases[] = {{R"({"v":1,"rank":2,"step":12,"metrics":{"loss":0.5}})",
                R"({"rank":2,"step":12,"metrics":{"loss":0.5}})"},
               {R"({"v":1,"rank":0,"later":[]})", R"({"rank":0})"},
               {R"({"v":1,"rank":0,"metrics":{"a":"1","b":null,"c":2,")" + std::string(101, 'x') +
                    R"(":3}})",
                R"({"rank":0,"metrics":{"c":2},"notFinite":["b"]})"},
               {R"({"v":2,"rank":0})", "none"},
               {R"({"rank":0})", "none"},
               {R"({"v":1})", "none"},
               {R"({"v":1,"rank":0,"step":"soon"})", "none"},
               {R"({"v":1,"rank":0)", "none"},
               {"[1]", "none"},
               {"", "none"},
               {std::string(60'000, '['), "none"}};
  for (const auto& c : cases) {
    const auto progress = parse_rank_message(c.line);
    EXPECT_EQ(progress ? to_json(*progress) : "none", c.want) << shorten(c.line, 80);
  }
}

}  // namespace
}  // namespace muster

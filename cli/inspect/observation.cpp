#include "cli/inspect/observation.h"

#include <sys/syscall.h>

#include <algorithm>
#include <future>
#include <map>

#include "common/os/process.h"
#include "common/sequences.h"
#include "jobspec/plan/secrets.h"
#include "worker/agent/loader_workers.h"
#include "worker/agent/source_lines.h"
#include "worker/diagnosis/stack_dump.h"

namespace muster {
namespace {

constexpr Duration kTimeToWatch = 2500ms;
constexpr Duration kTimeToAnswer = 4500ms;
constexpr Duration kTimeForNativeFrames = 30s;
// Uneven, so that samples do not fall into step with a loop.
constexpr std::array kPausesBetweenSamples{310ms, 470ms, 390ms, 530ms};
constexpr std::size_t kMostWorkersRead = 32;

std::int64_t sleeps_of(const fs::path& task) {
  constexpr std::string_view kLabel = "\nvoluntary_ctxt_switches:";
  const std::string status = read_or_empty(task / "status");
  const auto at = status.find(kLabel);
  return at == std::string::npos ? 0 : std::strtoll(&status[at + kLabel.size()], nullptr, 10);
}

struct ThreadCounts {
  std::int64_t sleeps = 0;
  bool uses_nccl = false;
};

// A host polls while it waits for its GPU, so there it is backward's threads that tell of steps.
ThreadCounts count_threads(pid_t pid) {
  ThreadCounts counts;
  std::optional<std::int64_t> of_backward;
  std::error_code gone;
  for (const auto& task : fs::directory_iterator(formatted("/proc/{}/task", pid), gone)) {
    const std::string name = lowercase(read_or_empty(task.path() / "comm"));
    counts.uses_nccl |= contains(name, "nccl");
    if (name.starts_with("pt_autograd")) of_backward = of_backward.value_or(0) + sleeps_of(task);
  }
  const std::int64_t of_main = sleeps_of(formatted("/proc/{0}/task/{0}", pid));
  counts.sleeps = counts.uses_nccl ? of_backward.value_or(of_main) : of_main;
  return counts;
}

bool has_frame(const PythonThread& thread, const char* file, const char* function) {
  return std::ranges::any_of(thread.frames, [&](const Frame& it) {
    return it.file.ends_with(file) && it.function == function;
  });
}

bool is_leaving_python(const PythonThread& main) {
  return has_frame(main, "/threading.py", "_shutdown") ||
         has_frame(main, "/multiprocessing/util.py", "_exit_function");
}

// A program that is installed has no file of the user's, and then its package counts as theirs.
void adopt_installed_program(PythonThread& thread) {
  if (std::ranges::any_of(thread.frames, &Frame::own)) return;
  for (Frame& frame : thread.frames) {
    frame.own = contains(frame.file, "-packages/") &&
                !contains_any(frame.file, {"/torch/", "lightning", "/accelerate/", "/transformers/",
                                           "/deepspeed/"});
  }
}

// The main one, unless it only waits for another.
const PythonThread& telling_thread(const StackReading& reading) {
  const PythonThread& main = reading.threads.front();
  if (main.frames.empty() || !main.frames.front().file.ends_with("/threading.py")) return main;
  const bool is_leaving = is_leaving_python(main);
  const auto other =
      std::find_if(reading.threads.begin() + 1, reading.threads.end(), [&](auto& it) {
        return std::ranges::any_of(it.frames, &Frame::own) &&
               (is_leaving ||
                contains_any(it.frames.front().file, {"/torch/distributed/", "/torch/autograd/"}));
      });
  return other != reading.threads.end() ? *other : main;
}

std::string key_of_place(const StackReading& reading) {
  std::string key;
  for (const Frame& frame : telling_thread(reading).frames) {
    if (frame.own) key += formatted("{}:{}\n", frame.file, frame.line);
  }
  return key;
}

// One that does not compute is the likelier to be stuck.
std::optional<LoaderWorker> find_stuck_worker(const std::map<pid_t, Vitals>& workers,
                                              Instant deadline) {
  std::optional<LoaderWorker> found;
  for (auto [pid, vitals] : workers) {
    if (now() >= deadline) break;
    const StackReading reading = read_stacks(pid, StackDepth::Python, deadline - now());
    if (reading.threads.empty() || !has_frame(reading.threads[0], "/worker.py", "_worker_loop"))
      continue;
    const Stack stack = stack_of(reading.threads[0].frames);
    if (!is_fetching(stack)) continue;
    const Activity activity = vitals.judge(read_vital_signs(pid));
    if (!found || (found->activity == Activity::Computing && activity != Activity::Computing))
      found = {.pid = pid, .stack = stack, .activity = activity};
  }
  return found;
}

void settle(const std::vector<StackReading>& samples, ObservedRank& seen) {
  std::map<std::string, std::size_t> counts;
  for (const StackReading& sample : samples) ++counts[key_of_place(sample)];
  const StackReading& usual = *std::ranges::max_element(
      samples, {}, [&](const StackReading& it) { return counts[key_of_place(it)]; });
  const PythonThread& thread = telling_thread(usual);
  seen.frames = thread.frames;
  seen.thread = thread.is_main ? "" : thread.name;
  seen.is_exiting = is_leaving_python(usual.threads.front());
  seen.has_stayed = counts.size() == 1;
  seen.others.threads = other_threads_of(usual);
  std::erase_if(seen.others.threads,
                [&](const Stack& it) { return !thread.is_main && it.thread == thread.name; });
}

void add_native_frames(ObservedRank& seen) {
  // ptrace has its own ideas of what a stopped process is to do next.
  if (seen.activity == Activity::Stopped || seen.frames.empty()) return;
  const auto read = [&](pid_t pid, Strings& into) {
    const StackReading reading = read_stacks(pid, StackDepth::Native, kTimeForNativeFrames);
    if (reading.threads.empty()) seen.others.unread = reading.failure;
    if (!reading.threads.empty()) into = telling_thread(reading).native;
  };
  read(seen.pid, seen.others.native_frames);
  if (auto& worker = seen.others.worker; worker && worker->activity != Activity::Stopped)
    read(worker->pid, worker->native_frames);
}

// Through /proc, since the process may be in a container.
void add_sources(ObservedRank& seen) {
  SourceLines sources(formatted("/proc/{}/cwd", seen.pid));
  const Redactor redactor = redactor_for({}, environment_of(seen.pid));
  const auto fill = [&](std::vector<Frame>& frames) {
    for (Frame& frame : frames) {
      Stack one{{frame}};
      if (frame.file.starts_with('/'))
        one.frames[0].file.insert(0, formatted("/proc/{}/root", seen.pid));
      sources.fill(one);
      frame.source = one.frames[0].source;
      for (std::string* text : {&frame.source, &frame.file, &frame.function})
        redactor.redact(*text);
    }
  };
  fill(seen.frames);
  if (seen.others.worker) fill(seen.others.worker->stack.frames);
  redactor.redact(seen.thread);
  for (Stack& thread : seen.others.threads) {
    fill(thread.frames);
    redactor.redact(thread.thread);
  }
}

ObservedRank observe_rank(FoundRank rank, Instant start, StackDepth depth) {
  ObservedRank seen{.rank = rank.rank, .pid = rank.pid};
  const ThreadCounts before = count_threads(rank.pid);
  Vitals vitals;
  vitals.judge(read_vital_signs(rank.pid));
  std::map<pid_t, Vitals> workers;
  for (const pid_t pid : find_loader_workers(rank.pid)) {
    if (workers.size() < kMostWorkersRead) workers[pid].judge(read_vital_signs(pid));
  }
  std::vector<StackReading> samples;
  const Instant end = start + kTimeToWatch, deadline = start + kTimeToAnswer;
  for (std::size_t turn = 0; turn == 0 || now() < end; ++turn) {
    StackReading reading = read_stacks(rank.pid, StackDepth::Python, deadline - now());
    seen.others.unread = reading.failure;
    if (!reading.threads.empty()) {
      adopt_installed_program(reading.threads.front());
      samples.push_back(std::move(reading));
    }
    sleep_for(std::clamp<Duration>(end - now(), 0s,
                                   kPausesBetweenSamples[turn % kPausesBetweenSamples.size()]));
  }
  const VitalSigns signs = read_vital_signs(rank.pid);
  seen.activity = vitals.judge(signs);
  seen.is_in_timed_sleep = signs.system_call == SYS_clock_nanosleep ||
                           signs.system_call == SYS_nanosleep || signs.system_call == SYS_pselect6;
  seen.uses_nccl = before.uses_nccl;
  seen.has_woken = count_threads(rank.pid).sleeps != before.sleeps;
  if (samples.empty()) return seen;
  seen.others.unread.clear();
  settle(samples, seen);
  if (stack_of(seen.frames).doing == kInDataLoader)
    seen.others.worker = find_stuck_worker(workers, deadline);
  if (depth == StackDepth::Native) add_native_frames(seen);
  add_sources(seen);
  return seen;
}

}  // namespace

std::optional<Frame> ObservedRank::place() const {
  const auto own = std::ranges::find_if(frames, &Frame::own);
  return own != frames.end() ? std::optional(*own) : std::nullopt;
}

ObservedJob observe_job(const FoundJob& found, StackDepth depth) {
  std::error_code hidden;
  ObservedJob job{
      .ranks = {},
      .world_size = found.world_size,
      .is_on_one_node = found.is_on_one_node,
      .working_dir = fs::read_symlink(formatted("/proc/{}/cwd", found.ranks.at(0).pid), hidden),
      .watched = kTimeToWatch};
  std::vector<std::future<ObservedRank>> watchers;
  watchers.reserve(found.ranks.size());
  for (const FoundRank& rank : found.ranks)
    watchers.push_back(std::async(std::launch::async, observe_rank, rank, now(), depth));
  for (auto& watcher : watchers) job.ranks.push_back(watcher.get());
  return job;
}

}  // namespace muster

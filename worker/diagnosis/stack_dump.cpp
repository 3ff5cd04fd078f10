#include "worker/diagnosis/stack_dump.h"

#include <algorithm>
#include <csignal>

#include "worker/diagnosis/traceback.h"

namespace muster {
namespace {

constexpr std::size_t kMostOwnFrames = 5;

int signal_in(std::string_view line) {
  static const std::map<std::string, int> kNames{{"Segmentation fault", SIGSEGV},
                                                 {"Aborted", SIGABRT},
                                                 {"Bus error", SIGBUS},
                                                 {"Illegal instruction", SIGILL},
                                                 {"Floating", SIGFPE}};
  for (const auto& [name, signal] : kNames) {
    if (contains(line, "Fatal Python error: " + name)) return signal;
  }
  return 0;
}

//   File "train.py", line 42 in save
std::optional<Frame> parse_dumped_frame(std::string_view text) {
  constexpr std::string_view kStart = "  File \"", kLine = "\", line ", kIn = " in ";
  const auto path_end = text.rfind(kLine);
  const auto in = text.find(kIn, path_end);
  if (!text.starts_with(kStart) || in == std::string_view::npos) return std::nullopt;
  const auto line = parse_integer(text.substr(0, in).substr(path_end + kLine.size()));
  if (!line) return std::nullopt;
  const std::string file(text.substr(0, path_end).substr(kStart.size()));
  return Frame{.file = file,
               .line = static_cast<int>(*line),
               .function = std::string(text.substr(in + kIn.size())),
               .own = !is_library(file)};
}

}  // namespace

Stack stack_of(const std::vector<Frame>& innermost_first) {
  Stack stack;
  const bool has_own_file =
      std::any_of(innermost_first.begin(), innermost_first.end(),
                  [](const Frame& it) { return it.own && !it.file.starts_with('<'); });
  for (const Frame& frame : innermost_first) {
    if (has_own_file && frame.file.starts_with('<')) continue;
    const bool is_innermost = &frame == &innermost_first.front();
    if ((frame.own || is_innermost) && stack.frames.size() <= kMostOwnFrames)
      stack.frames.insert(stack.frames.begin(), frame);
    if (is_innermost && contains(frame.file, "/torch/autograd/")) stack.doing = kInBackward;
    if (contains(frame.file, "/torch/utils/data/")) stack.doing = kInDataLoader;
    // The rest is what its parent was doing when it forked.
    if (frame.function == "_worker_loop") break;
  }
  return stack;
}

std::optional<StackDump> find_stack_dump(const Strings& lines, const std::string& main_thread) {
  struct Thread {
    std::string heading;
    std::vector<Frame> frames = {};
  };
  std::vector<Thread> threads;
  int signal = 0;
  for (const auto& line : lines) {
    if (const int fatal = signal_in(line); fatal != 0) {
      signal = fatal;
      threads.clear();
    } else if (line.ends_with("(most recent call first):")) {
      if (line.starts_with("Stack ")) threads.clear();
      threads.push_back({line});
    } else if (const auto frame = parse_dumped_frame(line); frame && !threads.empty()) {
      if (!contains(frame->file, "/muster_probe/")) threads.back().frames.push_back(*frame);
    }
  }
  std::erase_if(threads, [](const Thread& thread) { return thread.frames.empty(); });
  if (threads.empty()) return signal == 0 ? std::nullopt : std::optional(StackDump{signal, {}});
  const auto headed = [&](const std::string& text) {
    return std::find_if(threads.begin(), threads.end(),
                        [&](const Thread& thread) { return contains(thread.heading, text); });
  };
  auto chosen = headed("Current thread");
  if (chosen == threads.end() && !main_thread.empty()) chosen = headed(main_thread);
  return StackDump{signal, stack_of((chosen == threads.end() ? threads.back() : *chosen).frames)};
}

}  // namespace muster

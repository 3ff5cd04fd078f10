#include "worker/diagnosis/abort_message.h"

#include <algorithm>

#include "worker/diagnosis/symptoms.h"

namespace muster {
namespace {

constexpr std::size_t kLongestMessage = 300;

bool gives_the_cause(const std::string& line) {
  return tells_of_watchdog(line) || contains_any(line, {"what():", "Aborting process on rank",
                                                        "Assertion `", "Check failed: "});
}

// What Python, PyTorch, a shell or a library's own handler adds to an abort.
bool is_aftermath(const std::string& line) {
  return contains_any(line,
                      {"frame #", "Exception raised from", "hread 0x", "  File \"", "[0x", " @ ",
                       "<no Python frame>", "Extension modules:", "Aborted", "stack trace"});
}

// "[rank0]:[E1231 11:09:07.5 ProcessGroupNCCL.cpp:720] [TC][rank=0] Aborting" becomes "Aborting".
std::string_view without_prefix(std::string_view line) {
  line = trim(line);
  if (line.starts_with("what():")) line = trim(line.substr(line.find(':') + 1));
  while (line.starts_with('[') && line.find(']') + 1 < line.size() && contains(line, "]")) {
    line.remove_prefix(line.find(']') + 1);
    line = trim(line.substr(line.starts_with(':') ? 1 : 0));
  }
  return line;
}

}  // namespace

std::string abort_message(const Strings& output) {
  // A launcher's own report follows.
  const auto last = std::make_reverse_iterator(std::ranges::find_if(
      output, [](const std::string& it) { return contains(it, "torch/distributed/elastic/"); }));
  auto line = std::find_if(last, output.rend(), gives_the_cause);
  if (line == output.rend()) line = std::find_if_not(last, output.rend(), is_aftermath);
  return line == output.rend() ? "" : shorten(printable(without_prefix(*line)), kLongestMessage);
}

}  // namespace muster

#include "worker/diagnosis/exit_cause.h"

#include <algorithm>

#include "worker/diagnosis/traceback.h"

namespace muster {
namespace {

constexpr std::size_t kLongestHeadline = 400;

std::optional<Traceback> passed_on(const Raised& raised) {
  return find_traceback(split(raised.text, '\n'), "");
}

std::string first_line(const std::string& text) {
  const Strings lines = split(text, '\n');
  if (lines.empty()) return {};
  // Some messages start on the line after their type.
  const bool is_bare = trim(lines[0]).ends_with(':') && lines.size() > 1;
  return shorten(printable(trim(is_bare ? join(lines, " ") : lines[0])), kLongestHeadline);
}

}  // namespace

std::string headline(const Raised& raised) {
  const auto inner = passed_on(raised);
  return inner ? shorten(printable(inner->exception), kLongestHeadline) : first_line(raised.text);
}

std::optional<Frame> origin(const Raised& raised) {
  const auto inner = passed_on(raised);
  return inner && inner->place ? inner->place : raised.stack.place();
}

bool has_failed(const ProcessSnapshot& process) {
  return process.gone > 0 &&
         ((process.raised && process.raised->fatal) || process.crash_signal != 0 ||
          (process.exit && process.exit->code.value_or(0) != 0));
}

const ProcessSnapshot* last_to_fail(std::vector<const ProcessSnapshot*> processes) {
  std::erase_if(processes, [](const ProcessSnapshot* it) { return it->gone == 0; });
  std::sort(processes.begin(), processes.end(),
            [](const ProcessSnapshot* a, const ProcessSnapshot* b) { return a->gone < b->gone; });
  if (processes.empty()) return nullptr;
  const ProcessSnapshot* last = processes.back();
  // `raise SystemExit(3)` leaves only the line at which the script ended.
  if (!has_failed(*last)) return last->exit && !last->exit->code ? last : nullptr;
  for (const ProcessSnapshot* process : processes) {
    if (last->primary && !process->primary && has_failed(*process)) return process;
  }
  return last;
}

void add_exit_cause(const ProcessSnapshot& process, ProcessReport& report) {
  if (process.raised && process.raised->fatal) {
    report.exception = headline(*process.raised);
    report.place = origin(*process.raised);
  } else if (process.crash_signal != 0) {
    report.signal = process.crash_signal;  // A shell in between makes an exit code of it.
    report.place = process.stack.place();
  } else if (process.exit && (process.exit->code || report.pid == process.pid)) {
    report.place = process.exit->place;
  }
}

}  // namespace muster

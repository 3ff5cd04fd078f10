#include "controller/event_reader.h"

#include <algorithm>

namespace muster {

std::vector<Event> EventReader::next() {
  std::vector<Event> events;
  read(job_.events(), events);
  for (const int launch : job_.launches()) read(job_.launch(launch).events(), events);
  std::stable_sort(events.begin(), events.end(),
                   [](const Event& a, const Event& b) { return a.time < b.time; });
  return events;
}

void EventReader::read(const fs::path& log, std::vector<Event>& events) {
  std::string text = read_file_at(log, offsets_[log], SIZE_MAX);
  text.erase(text.rfind('\n') + 1);  // The rest is still being written.
  offsets_[log] += text.size();
  for (const auto& line : split(text, '\n')) {
    try {
      if (!line.empty()) events.push_back(from_value<Event>(parse_versioned(line)));
    } catch (const Error&) {
      // A line that a crash or a full disk cut short costs only itself.
    }
  }
}

}  // namespace muster

#include "store/event_reader.h"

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
    auto event = parse_if_valid<Event>(line);
    // A line that a crash or a full disk cut short has no end, so the next event continues it.
    if (const auto start = line.rfind(R"({"format":)"); !event && start != std::string::npos) {
      event = parse_if_valid<Event>(line.substr(start));
    }
    if (event) events.push_back(std::move(*event));
  }
}

}  // namespace muster

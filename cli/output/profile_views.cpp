#include "cli/output/profile_views.h"

#include "cli/output/views.h"

namespace muster {
namespace {

std::string percent(double share) { return formatted("{:.0f}%", 100 * share); }

std::string gibibytes(const std::optional<std::int64_t>& bytes) {
  return bytes ? formatted("{:.1f}Gi", static_cast<double>(*bytes) / (1 << 30)) : "-";
}

Value trace_event(const char* phase, const std::string& name, int process, std::int64_t micros) {
  return Value::map({{"ph", phase}, {"name", name}, {"pid", process}, {"tid", 0}, {"ts", micros}});
}

void name_process(int process, const std::string& name, Value& events) {
  events.items.emplace_back(trace_event("M", "process_name", process, 0))["args"]["name"] = name;
}

// "STEP START PART:OFFSET PART:OFFSET ...", in microseconds. The last offset is the step's end.
void add_step(const std::string& text, int process, Value& events) {
  const Strings words = split(text, ' ');
  if (words.size() < 4) return;
  const auto number = [](const std::string& digits) {
    return std::clamp<std::int64_t>(parse_integer(digits).value_or(0), 0, INT64_MAX / 4);
  };
  const auto offset = [&](const std::string& word) {
    return number(word.substr(word.find(':') + 1));
  };
  const auto add = [&](const std::string& name, std::int64_t from, std::int64_t to) {
    events.items.emplace_back(trace_event("X", name, process, number(words[1]) + from))["dur"] =
        to - from;
  };
  add(formatted("step {}", number(words[0])), 0, offset(words.back()));
  for (std::size_t at = 2; at + 1 < words.size(); ++at) {
    const auto part = static_cast<std::size_t>(number(words[at].substr(0, 1)));
    add(part < kStepParts.size() ? name_of(kStepParts.at(part)) : "checkpoint", offset(words[at]),
        offset(words[at + 1]));
  }
}

}  // namespace

std::string profile_text(const JobProfile& profile) {
  std::vector<Strings> rows{{"RANK", "STEPS", "STEP", "DATA", "FORWARD", "BACKWARD", "OPTIMIZER",
                             "WAITING", "OTHER", "CPUS", "MEMORY"}};
  if (profile.on_gpu) rows[0].insert(rows[0].end(), {"GPU", "GPU MEMORY"});
  for (const RankProfile& rank : profile.ranks) {
    Strings& row = rows.emplace_back(Strings{std::to_string(rank.rank), std::to_string(rank.steps),
                                             formatted("{:.1f}ms", 1000 * rank.step_seconds)});
    for (const StepPart part : kStepParts) row.push_back(percent(rank.shares[part]));
    const SystemUse& use = rank.system;
    row.push_back(use.cpus ? formatted("{:.1f}", *use.cpus) : "-");
    row.push_back(gibibytes(use.memory_bytes));
    if (!profile.on_gpu) continue;
    row.push_back(use.gpu_use ? percent(*use.gpu_use) : "-");
    row.push_back(gibibytes(use.gpu_memory_bytes));
  }
  std::string text = table(rows) + "\n";
  if (const auto& it = profile.bottleneck) {
    text += formatted(
        "bottleneck ({}): {}\n{}", name_of(it->part), printable(it->message),
        place_and_hint({.location = it->location, .source = it->source, .hint = it->hint}));
  } else {
    text += "No part stands out.\n";
  }
  if (profile.slowdown) text += formatted("slowdown: {}\n", printable(profile.slowdown->message));
  return text;
}

Value profile_trace(const JobProfile& profile) {
  Value events = Value::list();
  // Perfetto takes process 0 for the kernel's.
  int last = 0;
  for (const RankProfile& rank : profile.ranks) {
    name_process(last = rank.rank + 1, formatted("rank {}", rank.rank), events);
    for (const std::string& step : split(rank.trace, ',')) add_step(step, last, events);
  }
  name_process(last + 1, "mean of all ranks", events);
  for (const ProfilePoint& point : profile.history) {
    const auto micros = std::chrono::microseconds(point.time.time_since_epoch()).count();
    Value& counter = events.items.emplace_back(trace_event("C", "ms of a step", last + 1, micros));
    for (const StepPart part : kStepParts)
      counter["args"][name_of(part)] = 1000 * point.step_seconds * point.shares[part];
  }
  return Value::map({{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}});
}

}  // namespace muster

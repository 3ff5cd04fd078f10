#include "reporting/diary.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>

namespace muster::runtime {
namespace {

using nlohmann::json;

constexpr std::size_t kShortWindow = 24;
constexpr std::size_t kLongestText = 4000;
constexpr const char* kMemberships[] = {"Joining", "Joined", "Failed"};
constexpr const char* kLimit = "exact lines: those of a C++ rank are its calls to muster::ddp";

std::string dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

// "save" of "void Trainer::save(int)".
std::string_view bare_name(std::string_view signature) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  if (const auto at = signature.find(kUnnamed); at < signature.find('(') + 1) {
    signature.remove_prefix(at + kUnnamed.size());
  }
  signature = signature.substr(0, signature.find('('));
  return signature.substr(signature.find_last_of(": *&") + 1);
}

json frame_of(const Place& place) {
  return {{"file", place.file_name()},
          {"line", place.line()},
          {"function", bare_name(place.function_name())}};
}

void add_place(json& object, const Place& place) {
  if (place.line() != 0) object["place"] = frame_of(place);
}

json stack_of(const Diary& diary) {
  json stack{{"frames", json::array()}, {"doing", diary.doing}};
  if (diary.place.line() != 0) stack["frames"].push_back(frame_of(diary.place));
  return stack;
}

std::string channel_of(const Diary& diary) { return std::to_string(diary.ordinal) + ":0/muster"; }

json call_of(const CallEntry& entry, const char* state) {
  const Call& call = entry.call;
  json object{{"op", name_of(call.operation)}, {"state", state}, {"detail", detail_of(call)}};
  if (call.operation != Operation::Barrier) object["bytes"] = call.bytes;
  if (call.operation == Operation::Broadcast) object["root"] = call.root;
  add_place(object, entry.place);
  return object;
}

json calls_of(const Diary& diary) {
  json calls = json::array();
  const std::uint64_t kept = std::min<std::uint64_t>(diary.entered, Diary::kCallsKept);
  for (std::uint64_t number = diary.entered - kept + 1; number <= diary.entered; ++number) {
    const char* state = number <= diary.finished  ? "Done"
                        : number <= diary.awaited ? "Blocked"
                                                  : "Pending";
    calls.push_back(call_of(diary.calls[number % Diary::kCallsKept], state));
    calls.back()["number"] = number;
  }
  return calls;
}

json pace_of(const Diary& diary) {
  json windows = json::array();
  std::vector<double> seconds;
  StepEntry total;
  for (const std::size_t window : {kShortWindow, Diary::kStepsKept}) {
    const std::size_t steps = std::min(window, diary.steps_timed);
    double shares = 0;
    for (std::size_t back = 1; back <= steps; ++back) {
      const StepEntry& step = diary.timings[(diary.steps_timed - back) % Diary::kStepsKept];
      shares += step.waited / std::max<decltype(step.took)>(step.took, std::chrono::nanoseconds(1));
      if (window != kShortWindow) continue;
      seconds.push_back(step.took.count());
      total.took += step.took - step.waited;
      total.in_backward += step.in_backward;
    }
    windows.push_back({{"steps", steps}, {"waited", shares / static_cast<double>(steps)}});
  }
  std::ranges::sort(seconds);
  // Forward is not seen, and takes about half as long as backward.
  json pace{{"windows", windows},
            {"stepSeconds", seconds[seconds.size() / 2]},
            {"inModel", 3 * total.in_backward >= total.took}};
  add_place(pace, diary.slowest_place);
  return pace;
}

json model_of(const Diary& diary) {
  const ModelEntry& model = *diary.model;
  json object{{"channel", channel_of(diary)}, {"ordinal", model.ordinal},
              {"digest", model.digest},       {"tensors", model.tensors},
              {"elements", model.elements},   {"shapes", model.shapes},
              {"built", model.is_built}};
  add_place(object, model.place);
  return object;
}

}  // namespace

std::string sighting_line(const Diary& diary) {
  const json stack = stack_of(diary);
  json join{{"rank", diary.rank},
            {"size", diary.size},
            {"state", kMemberships[static_cast<int>(diary.membership)]},
            {"host", diary.master_host},
            {"port", diary.master_port},
            {"ordinal", diary.ordinal}};
  add_place(join, diary.joined_at);

  json seen{{"slot", diary.slot},
            {"native", true},
            {"toldRank", diary.rank},
            {"toldSize", diary.size},
            {"beat", diary.beat},
            {"pulse", diary.pulse},
            {"stage", diary.has_ended ? "Finished" : "Running"},
            {"stack", stack},
            {"steps", diary.steps},
            {"join", join},
            {"timeout", std::to_string(diary.timeout.count() / 1000) + "s"}};
  if (diary.joined_at.line() != 0) seen["limits"] = json::array({kLimit});
  if (diary.membership == Membership::Joined) {
    const json channel{{"id", channel_of(diary)},
                       {"backend", "muster"},
                       {"entered", diary.entered},
                       {"calls", calls_of(diary)}};
    seen["channels"] = json::array({channel});
  }
  if (diary.model) seen["model"] = model_of(diary);
  if (diary.steps_timed > 0) seen["pace"] = pace_of(diary);
  if (diary.raised) {
    seen["raised"] = {
        {"text", diary.raised->substr(0, kLongestText)}, {"stack", stack}, {"fatal", true}};
  }
  if (diary.has_ended) {
    seen["exit"] = json::object();
    if (diary.exit_code) seen["exit"]["code"] = *diary.exit_code;
    add_place(seen["exit"], diary.place);
  }
  return dump({{"v", 1}, {"probe", seen}});
}

std::string stack_text(const Diary& diary) { return dump(stack_of(diary)); }

std::string note_template(const Diary& diary, const CallEntry& entry) {
  // The keys are sorted, so it starts with the call's opening brace.
  const std::string text =
      dump({{"call", call_of(entry, "Pending")}, {"channel", channel_of(diary)}});
  return text.substr(std::string_view(R"({"call":{)").size());
}

}  // namespace muster::runtime

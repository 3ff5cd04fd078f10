#include "reporting/rank_state.h"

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

json stack_of(const RankState& state) {
  json stack{{"frames", json::array()}, {"doing", state.doing}};
  if (state.place.line() != 0) stack["frames"].push_back(frame_of(state.place));
  return stack;
}

std::string channel_of(const RankState& state) {
  return std::to_string(state.ordinal) + ":0/muster";
}

json call_of(const CallEntry& entry, const char* progress) {
  const Call& call = entry.call;
  json object{{"op", name_of(call.operation)}, {"state", progress}, {"detail", detail_of(call)}};
  if (call.operation != Operation::Barrier) object["bytes"] = call.bytes;
  if (call.operation == Operation::Broadcast) object["root"] = call.root;
  add_place(object, entry.place);
  return object;
}

json calls_of(const RankState& state) {
  json calls = json::array();
  const std::uint64_t kept = std::min<std::uint64_t>(state.entered, RankState::kCallsKept);
  for (std::uint64_t number = state.entered - kept + 1; number <= state.entered; ++number) {
    const char* progress = number <= state.finished  ? "Done"
                           : number <= state.awaited ? "Blocked"
                                                     : "Pending";
    calls.push_back(call_of(state.calls[number % RankState::kCallsKept], progress));
    calls.back()["number"] = number;
  }
  return calls;
}

json pace_of(const RankState& state) {
  json windows = json::array();
  std::vector<double> seconds;
  StepEntry total;
  for (const std::size_t window : {kShortWindow, RankState::kStepsKept}) {
    const std::size_t steps = std::min(window, state.steps_timed);
    double shares = 0;
    for (std::size_t back = 1; back <= steps; ++back) {
      const StepEntry& step = state.timings[(state.steps_timed - back) % RankState::kStepsKept];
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
  add_place(pace, state.slowest_place);
  return pace;
}

json model_of(const RankState& state) {
  const ModelEntry& model = *state.model;
  json object{{"channel", channel_of(state)}, {"ordinal", model.ordinal},
              {"digest", model.digest},       {"tensors", model.tensors},
              {"elements", model.elements},   {"shapes", model.shapes},
              {"built", model.is_built}};
  add_place(object, model.place);
  return object;
}

}  // namespace

std::string snapshot_line(const RankState& state) {
  const json stack = stack_of(state);
  json join{{"rank", state.rank},
            {"size", state.size},
            {"state", kMemberships[static_cast<int>(state.membership)]},
            {"host", state.master_host},
            {"port", state.master_port},
            {"ordinal", state.ordinal}};
  add_place(join, state.joined_at);

  json seen{{"slot", state.slot},
            {"native", true},
            {"toldRank", state.rank},
            {"toldSize", state.size},
            {"beat", state.beat},
            {"pulse", state.pulse},
            {"stage", state.has_ended ? "Finished" : "Running"},
            {"stack", stack},
            {"steps", state.steps},
            {"join", join},
            {"timeout", std::to_string(state.timeout.count() / 1000) + "s"}};
  if (state.joined_at.line() != 0) seen["limits"] = json::array({kLimit});
  if (state.membership == Membership::Joined) {
    const json channel{{"id", channel_of(state)},
                       {"backend", "muster"},
                       {"entered", state.entered},
                       {"calls", calls_of(state)}};
    seen["channels"] = json::array({channel});
  }
  if (state.model) seen["model"] = model_of(state);
  if (state.steps_timed > 0) seen["pace"] = pace_of(state);
  if (state.raised) {
    seen["raised"] = {
        {"text", state.raised->substr(0, kLongestText)}, {"stack", stack}, {"fatal", true}};
  }
  if (state.has_ended) {
    seen["exit"] = json::object();
    if (state.exit_code) seen["exit"]["code"] = *state.exit_code;
    add_place(seen["exit"], state.place);
  }
  return dump({{"v", 1}, {"probe", seen}});
}

std::string stack_text(const RankState& state) { return dump(stack_of(state)); }

std::string note_template(const RankState& state, const CallEntry& entry) {
  // The keys are sorted, so it starts with the call's opening brace.
  const std::string text =
      dump({{"call", call_of(entry, "Pending")}, {"channel", channel_of(state)}});
  return text.substr(std::string_view(R"({"call":{)").size());
}

}  // namespace muster::runtime

#include "worker/protocol/process_snapshot.h"

#include <algorithm>

#include "common/os/interfaces.h"

namespace muster {

std::optional<Frame> Stack::place() const {
  const auto own =
      std::find_if(frames.rbegin(), frames.rend(), [](const Frame& it) { return it.own; });
  return own != frames.rend() ? std::optional(*own) : std::nullopt;
}

const RankCall* Channel::call(std::int64_t number) const {
  for (const RankCall& known : calls) {
    if (known.number == number) return &known;
  }
  return nullptr;
}

bool Join::is_on_loopback() const { return is_loopback(host); }

std::vector<Frame*> ProcessSnapshot::frames() {
  std::vector<Frame*> all;
  const auto add = [&](std::optional<Frame>& frame) {
    if (frame) all.push_back(&*frame);
  };
  for (Frame& frame : stack.frames) all.push_back(&frame);
  add(step_place);
  if (join) add(join->place);
  if (join) add(join->left_at);
  if (model) add(model->place);
  if (pace) add(pace->place);
  if (exit) add(exit->place);
  if (way_out) add(way_out->place);
  if (raised) {
    for (Frame& frame : raised->stack.frames) all.push_back(&frame);
  }
  for (Checkup& checkup : checkups) add(checkup.place);
  for (Channel& channel : channels) {
    for (RankCall& call : channel.calls) add(call.place);
  }
  return all;
}

const Channel* ProcessSnapshot::channel(const std::string& id) const {
  for (const Channel& known : channels) {
    if (known.id == id) return &known;
  }
  return nullptr;
}

const Strings& names_of(CallState /*unused*/) {
  static const Strings names{"Done", "Pending", "Waiting", "Blocked"};
  return names;
}

const Strings& names_of(ChannelKind /*unused*/) {
  static const Strings names{"Group", "Pair", "Setup"};
  return names;
}

const Strings& names_of(JoinState /*unused*/) {
  static const Strings names{"Joining", "Joined", "Failed", "Left"};
  return names;
}

const Strings& names_of(WayOutKind /*unused*/) {
  static const Strings names{"Handler", "Recovery", "NotBlocked", "Thread", "Parent"};
  return names;
}

const Strings& names_of(ScriptStage /*unused*/) {
  static const Strings names{"Running", "Exiting", "Finished"};
  return names;
}

const Strings& names_of(Activity /*unused*/) {
  static const Strings names{"Unknown", "Computing", "InIo", "Idle", "Stopped", "Uninterruptible"};
  return names;
}

Type Frame::describe() {
  using S = Frame;
  return record<S>(
      "Frame", "",
      {field("file", &S::file), field("line", &S::line), field("function", &S::function),
       field("source", &S::source), field("own", &S::own)});
}

Type Stack::describe() {
  using S = Stack;
  return record<S>(
      "Stack", "",
      {field("frames", &S::frames), field("doing", &S::doing), field("thread", &S::thread)});
}

Type RankCall::describe() {
  using S = RankCall;
  return record<S>(
      "RankCall", "",
      {field("number", &S::number), field("op", &S::op), field("state", &S::state),
       field("bytes", &S::bytes), field("root", &S::root), field("place", &S::place),
       field("guessed", &S::guessed), field("detail", &S::detail), field("implicit", &S::implicit),
       field("doing", &S::doing), field("queued", &S::queued)});
}

Type Channel::describe() {
  using S = Channel;
  return record<S>(
      "Channel", "",
      {field("id", &S::id), field("entered", &S::entered), field("calls", &S::calls),
       field("members", &S::members), field("kind", &S::kind), field("backend", &S::backend),
       field("gpu", &S::gpu), field("hostId", &S::host_id), field("counted", &S::counted)});
}

Type Join::describe() {
  using S = Join;
  return record<S>(
      "Join", "",
      {field("rank", &S::rank), field("size", &S::size), field("state", &S::state),
       field("host", &S::host), field("port", &S::port), field("ordinal", &S::ordinal),
       field("place", &S::place), field("leftAt", &S::left_at), field("leaving", &S::leaving)});
}

Type Raised::describe() {
  using S = Raised;
  return record<S>(
      "Raised", "",
      {field("text", &S::text), field("stack", &S::stack), field("fatal", &S::fatal),
       field("then", &S::then), field("device", &S::device), field("visible", &S::visible)});
}

Type ScriptExit::describe() {
  using S = ScriptExit;
  return record<S>("ScriptExit", "", {field("code", &S::code), field("place", &S::place)});
}

Type ModelShape::describe() {
  using S = ModelShape;
  return record<S>(
      "ModelShape", "",
      {field("channel", &S::channel), field("ordinal", &S::ordinal), field("digest", &S::digest),
       field("tensors", &S::tensors), field("elements", &S::elements), field("shapes", &S::shapes),
       field("built", &S::built), field("place", &S::place)});
}

Type Checkup::describe() {
  using S = Checkup;
  return record<S>("Checkup", "",
                   {field("id", &S::id), field("step", &S::step), field("settings", &S::settings),
                    field("weights", &S::weights), field("place", &S::place)});
}

Type PaceWindow::describe() {
  using S = PaceWindow;
  return record<S>("PaceWindow", "", {field("steps", &S::steps), field("waited", &S::waited)});
}

Type Pace::describe() {
  using S = Pace;
  return record<S>(
      "Pace", "",
      {field("windows", &S::windows), field("stepSeconds", &S::step_seconds),
       field("place", &S::place), field("inModel", &S::in_model), field("onGpu", &S::on_gpu)});
}

Type WayOut::describe() {
  using S = WayOut;
  return record<S>("WayOut", "", {field("kind", &S::kind), field("place", &S::place)});
}

Type ProcessSnapshot::describe() {
  using S = ProcessSnapshot;
  return record<S>("ProcessSnapshot", "",
                   {field("slot", &S::slot),
                    field("primary", &S::primary),
                    field("elastic", &S::elastic),
                    field("revivable", &S::revivable),
                    field("toldRank", &S::told_rank),
                    field("toldLocalRank", &S::told_local_rank),
                    field("toldSize", &S::told_size),
                    field("mainThread", &S::main_thread),
                    field("native", &S::native),
                    field("beat", &S::beat),
                    field("pulse", &S::pulse),
                    field("stage", &S::stage),
                    field("stack", &S::stack),
                    field("steps", &S::steps),
                    field("lone", &S::lone),
                    field("wayOut", &S::way_out),
                    field("awaitsGpu", &S::awaits_gpu),
                    field("stepsAlone", &S::steps_alone),
                    field("stepPlace", &S::step_place),
                    field("saves", &S::saves),
                    field("otherTransport", &S::other_transport),
                    field("join", &S::join),
                    field("timeout", &S::timeout),
                    field("channels", &S::channels),
                    field("complete", &S::complete),
                    field("unobserved", &S::unobserved),
                    field("model", &S::model),
                    field("checkups", &S::checkups),
                    field("pace", &S::pace),
                    field("raised", &S::raised),
                    field("exit", &S::exit),
                    field("limits", &S::limits),
                    field("pid", &S::pid),
                    field("activity", &S::activity),
                    field("children", &S::children),
                    field("silent", &S::silent),
                    field("gone", &S::gone),
                    field("stopped", &S::stopped),
                    field("crashSignal", &S::crash_signal)});
}

}  // namespace muster

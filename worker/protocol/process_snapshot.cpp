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
  if (stack.blocker) add(stack.blocker->place);
  for (NewGroup& group : new_groups) add(group.place);
  if (others) {
    for (Stack& thread : others->threads) {
      for (Frame& frame : thread.frames) all.push_back(&frame);
    }
  }
  if (others && others->worker) {
    for (Frame& frame : others->worker->stack.frames) all.push_back(&frame);
  }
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
  for (Checkup& checkup : checkups.edit()) {
    add(checkup.place);
    add(checkup.unused_wrapper);
  }
  if (times) {
    for (PartTime& part : times->parts) add(part.place);
  }
  if (signs) {
    for (std::optional<Frame>* place : signs->places()) add(*place);
  }
  for (Channel& channel : channels) {
    for (RankCall& call : channel.calls.edit()) add(call.place);
  }
  return all;
}

const Channel* ProcessSnapshot::channel(const std::string& id) const {
  for (const Channel& known : channels) {
    if (known.id == id) return &known;
  }
  return nullptr;
}

MUSTER_RECORD(Frame, file, line, function, source, own);
MUSTER_RECORD(Blocker, kind, name, pid, place);
MUSTER_RECORD(NewGroup, name, size, ranks, place, formed);
MUSTER_RECORD(Stack, frames, doing, thread, blocker);
MUSTER_RECORD(RankCall, number, op, state, bytes, root, place, guessed, detail, implicit, doing,
              queued, thread);
MUSTER_RECORD(Channel, id, entered, calls, members, kind, backend, gpu, host_id, counted);
MUSTER_RECORD(Join, rank, size, state, host, port, ordinal, place, left_at, leaving);
MUSTER_RECORD(Raised, text, stack, fatal, then, device, visible);
MUSTER_RECORD(ScriptExit, code, place);
MUSTER_RECORD(ModelShape, channel, ordinal, digest, tensors, elements, shapes, built, place);
MUSTER_RECORD(Checkup, id, step, settings, weights, place, unused_wrapper);
MUSTER_RECORD(PaceWindow, steps, waited);
MUSTER_RECORD(Pace, windows, step_seconds, place, in_model, on_gpu);
MUSTER_RECORD(WayOut, kind, place);
MUSTER_RECORD(LoaderWorker, pid, stack, activity, crash_signal, native_frames);
MUSTER_RECORD(OtherStacks, threads, worker, native_frames, unread);
MUSTER_RECORD(ProcessSnapshot, slot, primary, elastic, revivable, told_rank, told_local_rank,
              told_size, main_thread, native, beat, pulse, stage, stack, steps, lone, way_out,
              awaits_gpu, steps_alone, step_place, saves, other_transport, join, timeout, channels,
              new_groups, complete, unobserved, model, checkups, pace, signs, times, resume, raised,
              exit, limits, pid, activity, children, silent, gone, stopped, crash_signal, others,
              python, torch);

}  // namespace muster

#include "worker/agent/redaction.h"

namespace muster {
namespace {

void redact(const Redactor& redactor, Frame& frame) {
  redactor.redact(frame.source);
  redactor.redact(frame.function);
  redactor.redact(frame.file);
}

void redact(const Redactor& redactor, ProcessSnapshot& snapshot) {
  for (Frame* frame : snapshot.frames()) redact(redactor, *frame);
  redactor.redact(snapshot.stack.thread);
  if (snapshot.stack.blocker) redactor.redact(snapshot.stack.blocker->name);
  for (Channel& channel : snapshot.channels) {
    for (RankCall& call : channel.calls.edit()) redactor.redact(call.thread);
  }
  if (snapshot.others) {
    for (Stack& thread : snapshot.others->threads) redactor.redact(thread.thread);
    redactor.redact(snapshot.others->unread);
  }
  redactor.redact(snapshot.unobserved);
  redactor.redact(snapshot.limits);
  if (snapshot.signs) {
    for (FileWrite& write : snapshot.signs->writes) redactor.redact(write.path);
  }
  if (snapshot.join) redactor.redact(snapshot.join->host);
  if (snapshot.raised) redactor.redact(snapshot.raised->text);
  if (snapshot.raised) redactor.redact(snapshot.raised->then);
  for (Checkup& checkup : snapshot.checkups.edit()) {
    for (auto& [name, value] : checkup.settings) redactor.redact(value);
  }
}

}  // namespace

void redact(const Redactor& redactor, NodeReport& report) {
  for (ProcessReport& process : report.processes) {
    for (auto* text : {&process.launch_error, &process.launch_fix, &process.exception})
      redactor.redact(*text);
    if (process.place) redact(redactor, *process.place);
  }
  for (ProcessSnapshot& snapshot : report.snapshots) redact(redactor, snapshot);
  for (PausedRank& paused : report.paused) {
    if (paused.place) redact(redactor, *paused.place);
  }
  for (Progress& progress : report.progress) {
    for (auto& [name, text] : progress.unreadable) redactor.redact(text);
  }
  if (report.score) redactor.redact(report.score->unreadable);
  redactor.redact(report.why_cold);
  redactor.redact(report.leftovers);
  redactor.redact(report.unkillable);
}

}  // namespace muster

#include "worker/agent/redaction.h"

namespace muster {
namespace {

void redact(const Redactor& redactor, Frame& frame) {
  redactor.redact(frame.source);
  redactor.redact(frame.function);
  redactor.redact(frame.file);
}

void redact(const Redactor& redactor, Sighting& sighting) {
  for (Frame* frame : sighting.frames()) redact(redactor, *frame);
  redactor.redact(sighting.stack.thread);
  redactor.redact(sighting.unobserved);
  redactor.redact(sighting.limits);
  if (sighting.join) redactor.redact(sighting.join->host);
  if (sighting.raised) redactor.redact(sighting.raised->text);
  if (sighting.raised) redactor.redact(sighting.raised->then);
  for (Checkup& checkup : sighting.checkups) {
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
  for (Sighting& sighting : report.sightings) redact(redactor, sighting);
  for (Progress& progress : report.progress) {
    for (auto& [name, text] : progress.unreadable) redactor.redact(text);
  }
  if (report.score) redactor.redact(report.score->unreadable);
  redactor.redact(report.why_cold);
  redactor.redact(report.leftovers);
  redactor.redact(report.unkillable);
}

}  // namespace muster

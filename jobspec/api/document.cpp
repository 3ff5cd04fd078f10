#include "jobspec/api/document.h"

#include "common/doc/codec.h"

namespace muster {

MUSTER_ENUM_NAMES(DocumentKind, name_of(JobKind::TrainingJob), name_of(SweepKind::Sweep));

const char* noun_of(DocumentKind kind) { return kind == DocumentKind::Sweep ? "sweep" : "job"; }

const Metadata& Document::metadata() const {
  return is_sweep() ? sweep().metadata : job().metadata;
}

Metadata& Document::metadata() {
  return std::visit([](auto& it) -> Metadata& { return it.metadata; }, held_);
}

JobSpec& Document::job_spec() {
  return is_sweep() ? std::get<Sweep>(held_).spec.job : std::get<TrainingJob>(held_).spec;
}

Value Document::encoded() const { return is_sweep() ? encode(sweep()) : encode(job()); }

const std::string& Document::id() const {
  return is_sweep() ? sweep().status.value().id : job().status.value().id;
}

Phase Document::phase() const {
  return is_sweep() ? sweep().status.value().phase : job().status.value().phase;
}

const std::string& Document::message() const {
  return is_sweep() ? sweep().status.value().message : job().status.value().message;
}

std::optional<Timestamp> Document::submit_time() const {
  return is_sweep() ? sweep().status.value().submit_time : job().status.value().submit_time;
}

void require_ended(const Document& document) {
  if (is_final(document.phase())) return;
  throw Error(ErrorKind::Conflict, formatted("{} is {}", document.id(), name_of(document.phase())),
              "cancel it, and wait for it to end");
}

}  // namespace muster

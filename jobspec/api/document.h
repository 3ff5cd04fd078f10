#pragma once

#include <variant>

#include "jobspec/api/sweep.h"

namespace muster {

enum class DocumentKind { Job, Sweep };
// As a document's `kind` has them.
const Strings& names_of(DocumentKind);
// "job" or "sweep"
const char* noun_of(DocumentKind kind);

// A job or a sweep, for code that treats the two alike.
class Document {
 public:
  Document(TrainingJob job) : held_(std::move(job)) {}
  Document(Sweep sweep) : held_(std::move(sweep)) {}

  [[nodiscard]] DocumentKind kind() const { return static_cast<DocumentKind>(held_.index()); }
  [[nodiscard]] bool is_sweep() const { return kind() == DocumentKind::Sweep; }
  // Each throws if it is of the other kind.
  [[nodiscard]] const TrainingJob& job() const { return std::get<TrainingJob>(held_); }
  [[nodiscard]] const Sweep& sweep() const { return std::get<Sweep>(held_); }

  [[nodiscard]] const Metadata& metadata() const;
  Metadata& metadata();
  // Of the job, or of the sweep's trials.
  [[nodiscard]] const JobSpec& job_spec() const {
    return is_sweep() ? sweep().spec.job : job().spec;
  }
  JobSpec& job_spec();
  [[nodiscard]] Value encoded() const;

  // These need a status.
  [[nodiscard]] const std::string& id() const;
  [[nodiscard]] Phase phase() const;
  [[nodiscard]] const std::string& message() const;
  [[nodiscard]] std::optional<Timestamp> submit_time() const;

 private:
  std::variant<TrainingJob, Sweep> held_;
};

// For deleting it. Throws ErrorKind::Conflict unless it has ended.
void require_ended(const Document& document);

}  // namespace muster

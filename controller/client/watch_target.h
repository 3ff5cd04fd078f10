// What a client does with any service: find what a reference means, and follow it to its end.
#pragma once

#include "controller/service.h"

namespace muster {

// The sweep that `reference` stands for, unless a job has a better claim to it.
std::optional<Document> sweep_meant(Service& service, const std::string& reference);
// That, or else the job.
Document find_document(Service& service, const std::string& reference);
// None for a caller whose role is for jobs alone.
std::vector<Document> visible_sweeps(Service& service);

// Takes whole lines, and the unfinished line of the moment if `live` is set.
struct LineSink {
  std::function<void(std::string_view)> lines;
  std::function<void(const std::string&)> live = {};
};
// Gives `sink` all that the stream has, and waits while it has nothing.
void read_to_end(const LogStream& stream, const LineSink& sink,
                 const std::function<void(Duration)>& wait = sleep_for);

// A job or a sweep that is kept up to date.
class WatchTarget {
 public:
  WatchTarget(Service& service, Document document)
      : service_(service), document_(std::move(document)) {}

  [[nodiscard]] const Document& document() const { return document_; }
  // Until it is worth asking again.
  [[nodiscard]] Duration pause() const;
  // It sits out a server's restart.
  void refresh();
  // From now on, a sweep that is found Suspended is resumed.
  void keep_going(SubmitOptions options) { resume_with_ = std::move(options); }
  void cancel(bool force) { document_ = service_.cancel(document_.kind(), document_.id(), force); }
  // Returns false at the deadline.
  bool wait_for_end(Instant deadline = Instant::max());

 private:
  void resume();

  Service& service_;
  Document document_;
  Pacer pacer_;
  Instant answered_at_ = now();
  std::optional<SubmitOptions> resume_with_;
  std::string resumed_at_;  // how many trials had ended
  int resumptions_ = 0;
};

}  // namespace muster

#include "store/metric_reader.h"

#include "jobspec/api/log_parts.h"

namespace muster {
namespace {

constexpr std::size_t kPiece = 256 << 10;

}  // namespace

MetricReader::MetricReader(const JobDirectory& job) {
  for (const int launch : job.launches()) {
    for (const int attempt : job.launch(launch).attempts()) {
      const fs::path log = job.launch(launch).metric_log(attempt);
      files_.push_back(log);
      auto parts = later_log_parts(log.parent_path());
      for (const int part : parts[log.filename()]) files_.push_back(log_part(log, part));
    }
  }
}

std::optional<std::string> MetricReader::next() {
  while (!files_.empty()) {
    std::string piece = read_file_at(files_.front(), offset_, kPiece);
    piece.erase(piece.rfind('\n') + 1);  // The rest is still being written.
    offset_ += piece.size();
    if (piece.empty()) {
      files_.pop_front();
      offset_ = 0;
    }
    std::string reports;
    for (const auto& line : split(piece, '\n')) {
      // A full disk may have cut it short, or it marks the gap.
      if (const auto report = parse_if_valid<MetricReport>(line))
        reports += to_json(*report) + "\n";
    }
    if (!reports.empty()) return reports;
  }
  return std::nullopt;
}

}  // namespace muster

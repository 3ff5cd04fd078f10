#include "store/metric_reader.h"

#include "jobspec/api/log_parts.h"

namespace muster {
namespace {

constexpr std::size_t kPiece = 256 << 10;

}  // namespace

MetricReader::MetricReader(const JobDirectory& job) {
  for (const int launch : job.launches()) {
    for (const int attempt : job.launch(launch).attempts()) {
      const fs::path folder = job.launch(launch).metric_log(attempt).parent_path();
      auto parts = later_log_parts(folder);
      std::vector<int> nodes = numbered_entries(folder, "metrics-", ".jsonl");
      nodes.insert(nodes.begin(), 0);
      for (const int node : nodes) {
        const fs::path log = job.launch(launch).metric_log(attempt, node);
        files_.push_back({log, node, node == 0});
        for (const int part : parts[log.filename()]) files_.push_back({log_part(log, part), node});
      }
    }
  }
}

void MetricReader::keep_own(MetricReport& report, int node) {
  const auto is_anothers = [&](const std::string& name) {
    return nodes_by_name_.try_emplace(name, node).first->second != node;
  };
  std::erase_if(report.metrics, [&](const auto& it) { return is_anothers(it.first); });
  std::erase_if(report.not_finite, is_anothers);
}

std::optional<std::string> MetricReader::next() {
  while (!files_.empty()) {
    const File file = files_.front();
    if (file.begins_attempt && offset_ == 0) nodes_by_name_.clear();
    std::string piece = read_file_at(file.path, offset_, kPiece);
    piece.erase(piece.rfind('\n') + 1);  // The rest is still being written.
    offset_ += piece.size();
    if (piece.empty()) {
      files_.pop_front();
      offset_ = 0;
    }
    std::string reports;
    for (const auto& line : split(piece, '\n')) {
      // A full disk may have cut it short, or it marks the gap.
      auto report = parse_if_valid<MetricReport>(line);
      if (!report) continue;
      keep_own(*report, file.node);
      if (!report->metrics.empty() || !report->not_finite.empty())
        reports += to_json(*report) + "\n";
    }
    if (!reports.empty()) return reports;
  }
  return std::nullopt;
}

}  // namespace muster

#include "backends/kubernetes/kept_log.h"

#include <algorithm>

#include "backends/staging/gzip.h"
#include "common/crypto.h"
#include "common/doc/codec.h"
#include "jobspec/api/sweep.h"

namespace muster {
namespace {

constexpr int kKeptOfALaunch = 2 << 20;
constexpr int kMostKeptOfAPod = 512 << 10;
constexpr int kLeastKeptOfAPod = 4 << 10;
constexpr int kTrialsForAJob = 8;

// At most `bytes`, and starting at a line.
std::string_view last_lines_of(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  const std::size_t end = text.find('\n', text.size() - bytes - 1);
  return end == std::string_view::npos ? "" : text.substr(end + 1);
}

}  // namespace

MUSTER_RECORD(KeptLog, launch, node, lines_before, is_cut, path_on_claim, gzip);

void KeptLog::hold(std::string_view text, std::size_t limit) {
  std::string_view held = last_lines_of(text, kMostKeptText);
  std::string compressed;
  for (;;) {
    GzipWriter writer;
    writer.write(held);
    compressed = writer.finish();
    if (compressed.size() <= limit || held.empty()) break;
    held = last_lines_of(held, held.size() * limit / compressed.size() * 19 / 20);
  }
  gzip = encode_base64(std::move(compressed));
  is_cut |= held.size() < text.size();
  if (lines_before)
    *lines_before += std::ranges::count(text.substr(0, text.size() - held.size()), '\n');
}

Strings KeptLog::lines() const {
  std::string text(kMostKeptText, '\0');
  text.resize(gzfread(text.data(), 1, text.size(), read_gzip(decode_base64(gzip)).get()));
  Strings all = split(text, '\n');
  if (!all.empty() && all.back().empty()) all.pop_back();
  return all;
}

std::string log_heading(int launch, int node) {
  return formatted("[muster] launch {}, node {}", launch, node);
}

int kept_log_limit(const TrainingJob& job) {
  const int share = std::min(kKeptOfALaunch / std::max(job.spec.nodes, 1), kMostKeptOfAPod);
  const bool is_a_trial = job.metadata.labels.contains(kSweepLabel);
  return std::max(is_a_trial ? share / kTrialsForAJob : share, kLeastKeptOfAPod);
}

std::string kept_log_name(const std::string& id, int launch, int node) {
  return formatted("{}-{}-{}-log", id, launch, node);
}

void write_kept_log(KeptLog log, Value& config_map) {
  config_map["immutable"] = true;
  config_map["binaryData"]["log.gz"] = std::exchange(log.gzip, {});
  config_map["data"]["about.json"] = to_json(log);
}

KeptLog read_kept_log(const Value& config_map) {
  auto log = from_json<KeptLog>(config_map.get("data").get("about.json").text);
  log.gzip = config_map.get("binaryData").get("log.gz").text;
  return log;
}

}  // namespace muster

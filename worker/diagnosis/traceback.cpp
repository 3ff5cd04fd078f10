#include "worker/diagnosis/traceback.h"

#include <algorithm>
#include <map>
#include <utility>

#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// PyTorch puts "[rank1]: " before each line of a traceback.
std::string_view without_rank_prefix(std::string_view line) {
  const auto end = line.find("]:");
  if (!line.starts_with("[rank") || end == std::string_view::npos) return line;
  return line.substr(std::min(end + 3, line.size()));
}

//   File "train.py", line 42, in save
std::optional<Frame> parse_frame(std::string_view text) {
  constexpr std::string_view kStart = "  File \"", kLine = "\", line ", kIn = ", in ";
  const auto path_end = text.rfind(kLine);
  if (!text.starts_with(kStart) || path_end == std::string_view::npos) return std::nullopt;
  const std::string_view rest = text.substr(path_end + kLine.size());
  const auto in = rest.find(kIn);
  // faulthandler writes "line 42 in save", of a stack that is no failure.
  const auto line = parse_integer(rest.substr(0, in));
  if (!line) return std::nullopt;
  return Frame{std::string(text.substr(kStart.size(), path_end - kStart.size())),
               static_cast<int>(*line),
               std::string(in == std::string_view::npos ? "" : rest.substr(in + kIn.size()))};
}

// "ValueError: empty batch", "torch.OutOfMemoryError: ...", "KeyboardInterrupt"
bool names_exception(std::string_view line) {
  const std::string_view name = trim(line.substr(0, line.find(':')));
  return !name.empty() && name.find_first_of(" []()=%|/") == std::string_view::npos;
}

}  // namespace

bool is_library(std::string_view path) {
  static const Strings kMarks{"/site-packages/", "/dist-packages/", "/lib/python3",
                              "/lib64/python3", "/muster_probe/"};
  const bool entry_point = contains(path, "/bin/") && !path.ends_with(".py");
  return path.starts_with("<frozen") || entry_point ||
         std::any_of(kMarks.begin(), kMarks.end(),
                     [&](const std::string& mark) { return contains(path, mark); });
}

std::optional<Traceback> find_traceback(const Strings& output, const std::string& working_dir) {
  std::optional<Traceback> best, open;
  bool source_follows = false, has_heading = false;
  for (const auto& raw : output) {
    const std::string_view line = without_rank_prefix(raw);
    const bool is_source = std::exchange(source_follows, false) && line.starts_with("    ");
    if (line.ends_with("Traceback (most recent call last):")) {
      open.reset();
      has_heading = true;
    } else if (const auto frame = parse_frame(line)) {
      if (!open) open.emplace();
      // Generated code, such as a dataclass's <string>, is no place to look.
      const bool generated = frame->file.starts_with('<') && !open->location.empty() &&
                             !open->location.starts_with('<');
      if (generated || is_library(frame->file)) continue;
      open->location = location_of(*frame, working_dir);
      open->source.clear();
      open->place = frame;
      source_follows = true;
    } else if (is_source) {
      open->place->source = open->source = trim(line);
    } else if (open && !line.empty() && !line.starts_with(' ')) {
      if (names_exception(line)) {
        open->exception = trim(line);
        if (!open->location.empty() || !best || best->location.empty()) best = open;
      } else if (has_heading) {
        continue;  // Another thread printed in between.
      }
      open.reset();
      has_heading = false;
    }
  }
  return best;
}

std::vector<Traceback> find_tracebacks_of_ranks(const Strings& output,
                                                const std::string& working_dir) {
  std::map<std::string, Strings> lines_by_rank;
  for (const auto& line : output) {
    if (line.starts_with("[rank")) lines_by_rank[line.substr(0, line.find(']'))].push_back(line);
  }
  std::vector<Traceback> tracebacks;
  for (const auto& [rank, lines] : lines_by_rank) {
    if (auto found = find_traceback(lines, working_dir)) tracebacks.push_back(std::move(*found));
  }
  return tracebacks;
}

}  // namespace muster

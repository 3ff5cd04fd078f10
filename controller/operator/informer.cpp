#include "controller/operator/informer.h"

#include <algorithm>

#include "common/command_line.h"
#include "common/doc/json.h"
#include "common/text/whole_lines.h"

namespace muster {
namespace {

// Bookmarks come about once a minute. Longer silence is a dead connection, or a version from the
// future after etcd was restored.
constexpr Duration kLongestQuietWatch = 150s;
constexpr const char* kWatchSeconds = "600";
constexpr Duration kLongestPauseToRelist = 15s;

void apply(std::string_view line, std::string& version, Mirror& mirror) {
  Value event = parse_json(line);
  const std::string type = event.get("type").text;
  Value& object = event["object"];
  // An expired watch says so here, inside an HTTP 200.
  if (type == "ERROR") {
    throw ApiError(static_cast<int>(parse_integer(object.get("code").text).value_or(500)),
                   object.get("message").text);
  }
  version = object.get("metadata").get("resourceVersion").text;
  if (type == "DELETED") mirror.erase(object);
  if (type == "ADDED" || type == "MODIFIED") mirror.put(object);
}

void watch(KubernetesApi& api, const std::string& collection, Query query, std::string& version,
           Mirror& mirror) {
  query.insert({{"watch", "true"},
                {"allowWatchBookmarks", "true"},
                {"timeoutSeconds", kWatchSeconds},
                {"resourceVersion", version}});
  std::string unfinished;
  const BodySink take = [&](std::string_view piece) {
    take_whole_lines(unfinished += piece,
                     [&](std::string_view line) { apply(line, version, mirror); });
    return true;
  };
  api.stream(collection + "?" + encode_form(query), take, kLongestQuietWatch);
}

}  // namespace

void Mirror::begin_listing() {
  const std::lock_guard lock(mutex_);
  ++listing_;
}

void Mirror::end_listing() {
  const std::lock_guard lock(mutex_);
  drop_unlisted();
  was_listed_ = true;
}

void list_and_watch(KubernetesApi& api, const std::string& collection, const Query& filter,
                    Mirror& mirror) {
  std::string version;
  for (Duration pause = 0s;; sleep_for(pause)) {
    const Instant began = now();
    try {
      if (version.empty()) {
        mirror.begin_listing();
        version = api.list(collection, filter, [&](Value& object) { mirror.put(object); });
        mirror.end_listing();
      }
      watch(api, collection, filter, version, mirror);
    } catch (const std::exception& error) {
      log_line(formatted("watching {}: {}", collection, error.what()));
      const auto* refusal = dynamic_cast<const ApiError*>(&error);
      const bool expired = refusal != nullptr && (refusal->code() == 410 || refusal->code() == 504);
      if (expired || (refusal == nullptr && now() - began >= kLongestQuietWatch)) version.clear();
    }
    pause = now() - began > kLongestPauseToRelist
                ? 0s
                : std::clamp<Duration>(pause * 2, 200ms, kLongestPauseToRelist);
  }
}

void log_line(const std::string& text) {
  print_error(formatted("{} {}\n", format_timestamp(wall_clock()), printable(text)));
}

}  // namespace muster

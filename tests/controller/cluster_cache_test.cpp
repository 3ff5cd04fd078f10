#include "controller/operator/cluster_cache.h"

#include <gtest/gtest.h>

#include "common/json.h"

namespace muster {
namespace {

Value job_at(const std::string& version) {
  Value job = parse_json(R"({"metadata": {"name": "a", "namespace": "n", "uid": "u"}})");
  job["metadata"]["resourceVersion"] = version;
  return job;
}

TEST(ClusterCache, TellsOfItsOwnWriteOnceWhetherOrNotTheWatchIsFirst) {
  Words told;
  ClusterCache cache([&](const std::string&) { told.emplace_back("watched"); },
                     [&](const std::string&) { told.emplace_back("written"); });
  const auto watch = [&](const std::string& version) {
    Value job = job_at(version);
    cache.job_mirror().put(job);
  };
  watch("1");
  cache.note_written(job_at("2"));
  watch("2");
  watch("3");
  cache.note_written(job_at("3"));
  EXPECT_EQ(told, (Words{"watched", "written", "watched"}));
}

}  // namespace
}  // namespace muster

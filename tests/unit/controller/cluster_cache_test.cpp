#include "controller/operator/cluster_cache.h"

#include <gmock/gmock.h>

#include "cluster_objects.h"

namespace muster {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(JobResource, KeepsItsIdWhenItsLabelsAreEdited) {
  Value job = job_with(R"({"metadata": {"labels": {"muster.dev/name": "first"}}})");
  const std::string id = id_of_resource(job);
  EXPECT_THAT(id, testing::StartsWith("first-"));
  job["status"]["id"] = id;
  job["metadata"].erase("labels");
  EXPECT_EQ(id_of_resource(job), id);
  job["metadata"]["uid"] = "a copy";
  EXPECT_THAT(id_of_resource(job), testing::StartsWith("mnist-"));
}

class Cache : public testing::Test {
 protected:
  static Value job_at(const std::string& version, const std::string& phase) {
    Value job = job_with("{}");
    job["metadata"]["resourceVersion"] = version;
    job["status"]["phase"] = phase;
    return job;
  }

  static void list(Mirror& mirror, std::vector<Value> objects) {
    mirror.begin_listing();
    for (Value& object : objects) mirror.put(object);
    mirror.end_listing();
  }

  Phase phase() { return cache.job(key).value().status().phase; }

  const std::string key = "team/" + job_id();
  Strings changed, written, sweeps;
  const OnChange note = [this](const CacheChange& it) {
    (it.is_own_write ? written : changed).push_back(it.key);
    if (!it.sweep_key.empty()) sweeps.push_back(it.sweep_key);
  };
  ClusterCache cache{note, note};
};

TEST_F(Cache, FindsATrialByItsNameAndTellsItsSweepOfEachChange) {
  Value trial = job_at("1", "Pending");
  trial["metadata"]["ownerReferences"] = parse_json(R"([{"kind": "Sweep", "name": "search"}])");
  list(cache.jobs, {job_with(R"({"metadata": {"name": "mnist-0", "uid": "other"}})"), trial});
  EXPECT_EQ(id_of_resource(cache.jobs.named("team", "mnist").value()), job_id());
  EXPECT_FALSE(cache.jobs.named("elsewhere", "mnist"));
  trial["metadata"]["resourceVersion"] = "2";
  cache.jobs.note_written(trial);
  cache.jobs.erase(trial);
  EXPECT_THAT(sweeps, ElementsAre("team/search", "team/search", "team/search"));
  EXPECT_FALSE(cache.jobs.named("team", "mnist"));
}

TEST_F(Cache, AListingDropsWhatWentWhileNobodyWatched) {
  list(cache.jobs, {job_at("10", "Running")});
  EXPECT_FALSE(cache.is_complete());
  list(cache.pods, {pod_in(kNew, 1, 0), pod_in(kNew, 1, 1)});
  EXPECT_TRUE(cache.is_complete());
  EXPECT_THAT(cache.jobs.keys_of(job_id()), ElementsAre(key));

  list(cache.pods, {pod_in(kRunning, 1, 1)});
  EXPECT_THAT(cache.pods.of(key), ElementsAre(testing::Field(&PodState::machine, "node1")));
  changed.clear();
  list(cache.pods, {});
  list(cache.jobs, {});
  EXPECT_THAT(changed, ElementsAre(key, key));
  EXPECT_THAT(cache.pods.of(key), IsEmpty());
  EXPECT_THAT(cache.jobs.keys(), IsEmpty());
}

TEST_F(Cache, TellsOfOurOwnWriteOnceWhetherOrNotTheWatchIsFirst) {
  list(cache.jobs, {job_at("1", "Pending")});
  changed.clear();
  cache.jobs.note_written(job_at("2", "Running"));
  Value echo = job_at("2", "Running");
  cache.jobs.put(echo);
  EXPECT_THAT(written, ElementsAre(key));
  EXPECT_THAT(changed, IsEmpty());

  echo = job_at("3", "Cancelled");
  cache.jobs.put(echo);
  cache.jobs.note_written(job_at("3", "Cancelled"));
  EXPECT_THAT(written, ElementsAre(key));
  EXPECT_THAT(changed, ElementsAre(key));
}

TEST_F(Cache, OurOwnWriteOutranksALateWatchButNotAListing) {
  list(cache.jobs, {job_at("9", "Pending")});
  changed.clear();
  cache.jobs.note_written(job_at("12", "Running"));
  Value late = job_at("11", "Starting");
  cache.jobs.put(late);
  EXPECT_EQ(phase(), Phase::Running);
  EXPECT_THAT(changed, IsEmpty());

  list(cache.jobs, {job_at("5", "Pending")});
  EXPECT_EQ(phase(), Phase::Pending);
  cache.jobs.erase(late);
  cache.jobs.note_written(job_at("13", "Running"));
  EXPECT_THAT(cache.jobs.keys(), IsEmpty());
}

}  // namespace
}  // namespace muster

// What the controller makes of job directories: status, logs, events and references.
#include <gmock/gmock.h>

#include "controller/home/log_reader.h"
#include "controller/home/reconciler.h"
#include "store/event_reader.h"
#include "support/checks.h"
#include "support/temporary_folder.h"

namespace muster {
namespace {

using testing::HasSubstr;

TEST(Reconcile, MergesTheReportWithTheObservation) {
  using enum Observation::State;
  const LaunchReport running{.status = {.phase = Phase::Running, .message = "Running."}};
  const LaunchReport done{.status = {.phase = Phase::Succeeded, .message = "Done."}};
  const Observation gone{.state = Gone};
  const Observation timed_out{
      .state = Gone,
      .outcome = Outcome::failure({.reason = Reason::TimeLimit, .message = "Late."})};
  const struct {
    JobFacts facts;
    std::string want;
    bool recorded = false;
  } cases[] = {
      {{.observation = {.state = Queued, .message = "Queued."}}, "Pending: Queued."},
      {{.observation = {.state = Active}}, "Pending: Waiting for its leader to start."},
      {{.report = running, .observation = {.state = Active}, .cancel_requested = true},
       "Running: Running."},
      {{.report = running, .observation = {.state = Unknown, .message = "No answer."}},
       "Running: Running. No answer."},
      {{.report = done, .observation = timed_out, .cancel_requested = true}, "Succeeded: Done."},
      {{.report = running, .observation = gone, .cancel_requested = true},
       "Cancelled: Cancelled on request.",
       true},
      {{.report = running, .observation = timed_out}, "TimeLimit: Late.", true},
      {{.report = running, .observation = gone},
       "NodeLost: The job's leader is gone, and did not record how the job ended.",
       true},
      {{.observation = gone},
       "LaunchFailed: The job's leader ended before it could report anything.",
       true},
      {{.observation = gone, .handed_over = false},
       "LaunchFailed: muster was killed while it submitted the job, which never started.",
       true}};
  for (const auto& c : cases) {
    const Reconciled result = reconcile(c.facts, Timestamp(1h));
    const JobStatus& status = result.status;
    EXPECT_EQ((status.verdict ? name_of(status.verdict->reason) : name_of(status.phase)) + ": " +
                  status.message,
              c.want);
    EXPECT_EQ(result.record_outcome, c.recorded) << c.want;
    EXPECT_EQ(status.completion_time.has_value(), c.recorded) << c.want;
  }
}

TEST(Reconcile, NothingOfALostJobIsLeftRunning) {
  LaunchReport report{.status = {.ranks = {{.phase = RankPhase::Running}}, .attempts = {{}}}};
  report.status.enter(Phase::Running, "", Timestamp(1h));
  const JobStatus status =
      reconcile({.report = report, .observation = {.state = Observation::State::Gone}},
                Timestamp(2h))
          .status;
  EXPECT_EQ(status.ranks[0].phase, RankPhase::Stopped);
  EXPECT_EQ(status.attempts[0].end_time, Timestamp(2h));
  Strings conditions;
  for (const auto& it : status.conditions) conditions.push_back(it.type + "=" + it.status);
  EXPECT_EQ(conditions, (Strings{"Running=False", "Failed=True"}));
}

class JobFiles : public testing::Test {
 protected:
  void print(int rank, const std::string& text, int attempt = 1) {
    const fs::path log = job.launch(1).rank_log(attempt, rank);
    make_directories(log.parent_path());
    append_to_file(log, text);
  }
  LogReader reader(const LogQuery& query) {
    return {job, query, [this] { return over; }};
  }
  std::string logs(const LogQuery& query = {}) {
    std::string text;
    for (LogReader all = reader(query); const auto lines = all.next();) text += *lines;
    return text;
  }

  TemporaryFolder folder;
  JobDirectory job{folder.path()};
  bool over = false;
};

TEST_F(JobFiles, LogsComeBySetupAttemptAndRank) {
  EXPECT_EQ(logs(), "");
  print(10, "unfinished");
  print(2, "a\n\nb\n");
  print(2, "c\nd\n", 2);
  append_to_file(job.launch(1).setup_log(0), "ready\n");
  EXPECT_EQ(logs(),
            "[setup 0] ready\n[rank 2] a\n[rank 2] \n[rank 2] b\n[rank 10] unfinished\n[muster] "
            "attempt 2\n[rank 2] c\n[rank 2] d\n");
  EXPECT_EQ(logs({.rank = 2}), "a\n\nb\n[muster] attempt 2\nc\nd\n");
  EXPECT_EQ(logs({.tail = 0}), "");
  EXPECT_EQ(logs({.tail = 1}), "[rank 2] d\n");
  EXPECT_EQ(logs({.tail = 9}), "[rank 2] c\n[rank 2] d\n");
}

TEST_F(JobFiles, LogsKeepColoursAndTheLastStateOfABar) {
  print(0, "\r 10%\r100%\nwindows\r\n\x1b[31mred\x1b[0m\x1b[2K\n\r\x1b[A\ncut\x1b[");
  EXPECT_EQ(logs({.rank = 0}), "100%\nwindows\n\x1b[31mred\x1b[0m\ncut\n");
}

TEST_F(JobFiles, AnEndlessLineIsBrokenAndNothingIsLost) {
  print(0, std::string(3'000'000, 'x'));
  const Strings lines = split(logs({.rank = 0}), '\n');
  EXPECT_EQ(join(lines, "").size(), 3'000'000);
  for (const auto& line : lines) EXPECT_LE(line.size(), 1 << 20);
}

TEST_F(JobFiles, FollowingGivesWholeLinesUntilTheJobIsOver) {
  LogReader follower = reader({.follow = true});
  EXPECT_EQ(follower.next(), "");
  print(0, "hal");
  print(1, "whole\n");
  EXPECT_EQ(follower.next(), "[rank 1] whole\n");
  EXPECT_EQ(follower.live_line(), "[rank 0] hal");
  print(0, "f\nlast");
  over = true;
  EXPECT_EQ(follower.next(), "[rank 0] half\n");
  EXPECT_EQ(follower.next(), "[rank 0] last\n");
  EXPECT_EQ(follower.next(), std::nullopt);
}

TEST_F(JobFiles, ALoudRankDoesNotStarveTheOthers) {
  print(0, std::string(1'000'000, '\n'));
  print(1, "quiet\n");
  LogReader follower = reader({.follow = true});
  const std::string first = *follower.next(), second = *follower.next();
  EXPECT_TRUE(contains(first + second, "[rank 1] quiet\n"));
}

TEST_F(JobFiles, EventsAreMergedAndEachComesOnce) {
  EventReader events(job);
  const auto next = [&] {
    std::string reasons;
    for (const auto& event : events.next()) reasons += event.reason;
    return reasons;
  };
  make_directories(job.launch(1).path());
  append_event(job.events(), Event::normal("A", "", Timestamp(1s)));
  append_event(job.events(), Event::normal("C", "", Timestamp(3s)));
  append_event(job.launch(1).events(), Event::normal("B", "", Timestamp(2s)));
  append_to_file(job.events(), R"({"format":1,"time":"2025-01-02T03:04:05.006Z",)");
  EXPECT_EQ(next(), "ABC");
  append_to_file(job.events(), R"("type":"Normal","reason":"D","later":1})"
                               "\n");
  EXPECT_EQ(next(), "D");
  append_to_file(job.events(),
                 "damaged\n"
                 R"({"format":1,"ti)");
  append_event(job.events(), Event::normal("E", "", Timestamp(4s)));
  EXPECT_EQ(next(), "E");
  EXPECT_EQ(next(), "");
}

TEST(JobStore, ResolvesIdsNamesAndPrefixes) {
  const TemporaryFolder home;
  const JobStore store(home.path());
  const auto add = [&](const std::string& id, const std::string& name, Duration time) {
    const JobRecord job{
        .id = id, .submit_time = Timestamp(time), .job = {.metadata = {.name = name}}};
    return static_cast<bool>(JobDirectory(store.jobs() / id).create(job));
  };
  ASSERT_TRUE(add("net-zzzzz", "net", 1s) && add("net-aaaaa", "net", 2s) &&
              add("net-big-bbbbb", "net-big", 3s) && add("v1-2-ccccc", "v1.2", 4s));
  EXPECT_FALSE(add("net-aaaaa", "usurper", 5s));
  home.write("jobs/net-damaged/job.json", "{");

  const struct {
    const char *reference, *id;
  } cases[] = {{"net-zzzzz", "net-zzzzz"}, {"net", "net-aaaaa"},   {"net-big", "net-big-bbbbb"},
               {"net-z", "net-zzzzz"},     {"v1.2", "v1-2-ccccc"}, {"net-d", "net-damaged"}};
  for (const auto& c : cases) EXPECT_EQ(store.resolve(c.reference), c.id);
  EXPECT_THAT(error_of([&] { (void)store.resolve("ne"); }),
              HasSubstr("`ne` starts the ids of 4 jobs"));
  for (const char* reference : {"", "other", "..", "../jobs"}) {
    EXPECT_THAT(error_of([&] { (void)store.resolve(reference); }), HasSubstr("there is no job"));
  }
  store.remove("net-aaaaa");
  EXPECT_EQ(store.resolve("net"), "net-zzzzz");
}

}  // namespace
}  // namespace muster

#include "controller/operator/operator.h"

#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/command_line.h"
#include "common/crypto.h"
#include "common/http/server.h"
#include "common/os/signals.h"
#include "common/os/spawn.h"
#include "controller/operator/operator_api.h"
#include "controller/operator/sweep_reconciler.h"

namespace muster {
namespace {

constexpr int kWorkers = 4;
constexpr std::size_t kLargestReport = 16 << 20;

// Jobs' tokens are derived from it, so it outlives any one operator.
std::string operator_key(KubernetesApi& api, const std::string& name, Signals& signals) {
  const std::string& name_space = api.access().name_space;
  for (Duration pause = 500ms;; pause = std::min<Duration>(pause * 2, 10s)) {
    try {
      if (const auto secret = api.get(kSecrets.path(name_space, name)))
        return secret->get("data").get("key").text;
      api.create(kSecrets.path(name_space),
                 Value::map({{"metadata", Value::map({{"name", name}})},
                             {"immutable", true},
                             {"stringData", Value::map({{"key", random_token()}})}}));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unavailable || !signals.take().empty()) throw;
      log_line(error.what());
      sleep_for(pause);
    }
  }
}

using Reconcile = std::function<std::optional<Timestamp>(const std::string& key)>;

void work(OperatorParts& parts, WorkQueue& queue, const Reconcile& reconcile) {
  while (const auto key = queue.take()) {
    try {
      // A standby lets its work go: whoever wins an election looks at every job.
      const bool acts = parts.election.is_leading() && parts.cache.is_complete();
      if (acts) ++parts.reconciles;
      if (const auto again = acts ? reconcile(*key) : std::nullopt) {
        queue.add(*key, now() + (*again - wall_clock()) + 1ms);
      }
      queue.done(*key);
    } catch (const std::exception& error) {
      ++parts.failures;
      const Duration pause = queue.retry(*key);
      if (kind_of(error) == ErrorKind::Conflict) continue;  // The job had changed.
      log_line(formatted("{}: {}; again in {}", *key, error.what(), approximate(pause)));
    }
  }
}

void campaign(Election& election, OperatorParts& parts, Signals& signals) {
  bool acting = false;
  for (Instant next_attempt = now(); signals.take().empty();) {
    bool lapsed = !election.is_leading();
    if (now() >= next_attempt) {
      next_attempt = now() + Election::kRetryPeriod;
      const Instant began = now();
      election.attempt();
      lapsed |= now() - began > Election::kRetryPeriod;
    }
    const bool acts = election.is_leading() && parts.cache.is_complete();
    if (acts != acting) log_line(acts ? "leading" : "standing by");
    if (acts && (!acting || lapsed)) {
      for (const auto& key : parts.cache.jobs.keys()) parts.queue.add(key);
      // A job that is gone may have left pods that are held.
      for (const auto& key : parts.cache.pods.keys()) parts.queue.add(key);
      for (const auto& key : parts.cache.sweeps.keys()) parts.sweep_queue.add(key);
    }
    acting = acts;
    Poller poller;
    poller.watch(signals.fd(), [] {});
    poller.wait_until(parts.cache.is_complete() ? next_attempt : now() + 20ms);
  }
}

}  // namespace

void run_operator(const OperatorOptions& options) {
  mallopt(M_ARENA_MAX, 2);  // Otherwise each thread keeps the largest list that it ever parsed.
  std::signal(SIGPIPE, SIG_IGN);
  raise_open_file_limit();
  Signals signals({SIGINT, SIGTERM});
  const auto api = std::make_shared<KubernetesApi>(options.access);
  WorkQueue queue, sweep_queue;
  ClusterCache cache(
      [&](const CacheChange& job) {
        if (!job.is_own_write) queue.add(job.key);
        if (!job.sweep_key.empty()) sweep_queue.add(job.sweep_key);
      },
      [&](const CacheChange& sweep) {
        if (!sweep.is_own_write) sweep_queue.add(sweep.key);
      });
  SweepReconciler sweeps(*api, cache, {options.pods.train_image, options.default_template});
  JobReconciler reconciler(*api, cache, options.pods, options.report_to,
                           operator_key(*api, options.lease + "-key", signals),
                           options.default_template);
  Election election(options.access, options.lease);
  OperatorParts parts{api, cache, queue, sweep_queue, reconciler, election};
  OperatorApi rest(parts, options.most_measured_jobs);
  const HttpServer server(
      {.listen = options.listen,
       .max_body_bytes = kLargestReport,
       .workers = kWorkers,
       .vouches_for = [&](const HttpRequest& head) { return rest.vouches_for(head); },
       .tls = options.tls,
       .plain_tokens_only_from_loopback = true},
      [&](const HttpRequest& request, const Respond& respond) { respond(rest.handle(request)); });
  print(formatted("listening on {}://{}\n", options.tls ? "https" : "http",
                  Endpoint{options.listen.host, server.port()}.text()));

  const auto watch = [&](const Resource& kind, const Query& filter, Mirror& mirror) {
    std::thread(list_and_watch, std::ref(*api), kind.path(options.watch_namespace), filter,
                std::ref(mirror))
        .detach();
  };
  watch(kJobs, {}, cache.jobs);
  watch(kPods, {{"labelSelector", kJobLabel}}, cache.pods);
  watch(kSweeps, {}, cache.sweeps);
  std::vector<std::thread> workers(kWorkers);
  for (auto& worker : workers)
    worker = std::thread(
        [&] { work(parts, queue, [&](const auto& key) { return reconciler.reconcile(key); }); });
  workers.emplace_back(
      [&] { work(parts, sweep_queue, [&](const auto& key) { return sweeps.reconcile(key); }); });

  campaign(election, parts, signals);
  queue.close();
  sweep_queue.close();
  for (auto& worker : workers) worker.join();
  election.resign();
  _exit(0);
}

}  // namespace muster

#include "muster/job.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>

#include <atomic>
#include <cstdlib>

#include "ddp/gpu.h"
#include "ddp/job_state.h"

namespace muster {
namespace runtime {
namespace {

std::atomic<int> jobs_begun;

RankState first_page(const Placement& placement, int ordinal, const JobOptions& options,
                     Line line) {
  return {.slot = placement.probe_slot.value_or(0),
          .rank = placement.rank,
          .size = placement.world_size,
          .ordinal = ordinal,
          .master_host = placement.master_host,
          .master_port = placement.master_port,
          .timeout = options.timeout,
          .joined_at = line};
}

}  // namespace

JobState::JobState(const JobOptions& options, Line line)
    : placement(read_placement(std::getenv)),
      ordinal(++jobs_begun),
      reporter({placement.agent_socket, placement.probe_slot.has_value(), options.names_lines},
               first_page(placement, ordinal, options, line)) {
  try {
    device = choose_device(options.device, placement);
    exchange.emplace(rendezvous(placement, ordinal, options.timeout), reporter);
    exchange->choose_gpu_transport(placement, device, options.timeout, line);
  } catch (...) {
    reporter.raise(describe(std::current_exception()));
    reporter.set_membership(Membership::Failed);
    throw;
  }
  reporter.set_membership(Membership::Joined);
}

}  // namespace runtime

using runtime::Operation;
constexpr auto kWhenAwaited = runtime::CallQueue::Start::WhenAwaited;

Job::Job(const JobOptions& options, Line line)
    : state_(std::make_unique<runtime::JobState>(options, line)) {}

// The agent hears first, since the other ranks fail as soon as this one has hung up.
Job::~Job() {
  if (std::uncaught_exceptions() > state_->exceptions_at_start) {
    state_->reporter.raise("a C++ exception, which the program caught outside its muster::Job");
  }
  state_->reporter.end(std::nullopt);
}

int Job::rank() const { return state_->placement.rank; }

int Job::size() const { return state_->placement.world_size; }

at::Device Job::device() const { return state_->device; }

std::string Job::transport() const {
  return state_->exchange->uses_nccl() ? "NCCL" : state_->exchange->communicator().transport();
}

std::filesystem::path Job::checkpoint_dir() const { return state_->placement.checkpoint_dir; }

void Job::all_reduce(const at::Tensor& tensor, Reduction reduction, Line line) {
  state_->exchange
      ->start({.operation = Operation::AllReduce, .reduction = reduction}, {tensor}, kWhenAwaited,
              line)
      .wait(line);
}

Work Job::start_all_reduce(const std::vector<at::Tensor>& tensors, Reduction reduction, Line line) {
  return state_->exchange->start({.operation = Operation::AllReduce, .reduction = reduction},
                                 tensors, runtime::CallQueue::Start::Now, line);
}

void Job::broadcast(const at::Tensor& tensor, int root, Line line) {
  state_->exchange
      ->start({.root = root, .operation = Operation::Broadcast}, {tensor}, kWhenAwaited, line)
      .wait(line);
}

void Job::broadcast(std::string& text, int root, Line line) {
  std::int64_t length = std::ssize(text);
  broadcast(at::from_blob(&length, {1}, at::kLong), root, line);
  text.resize(length);
  broadcast(at::from_blob(text.data(), {length}, at::kByte), root, line);
}

at::Tensor Job::all_gather(const at::Tensor& tensor, Line line) {
  if (!tensor.defined() || tensor.layout() != at::kStrided) {
    throw std::invalid_argument(
        "all_gather was given an undefined or sparse tensor; pass a dense one");
  }
  std::vector<std::int64_t> shape = tensor.sizes().vec();
  shape.insert(shape.begin(), size());
  at::Tensor all = at::zeros(shape, tensor.options());
  all.select(0, rank()).copy_(tensor.detach());
  state_->exchange->start({.operation = Operation::AllGather}, {all}, kWhenAwaited, line)
      .wait(line);
  return all;
}

void Job::barrier(Line line) { state_->exchange->start({}, {}, kWhenAwaited, line).wait(line); }

bool Job::should_stop(Line line) {
  bool stops = was_told_to_stop();
  all_reduce(at::from_blob(&stops, {1}, at::kBool), Reduction::Max, line);
  return stops;
}

bool Job::was_told_to_stop() { return runtime::has_had_sigterm(); }

void Job::report(std::int64_t step, const std::map<std::string, double>& metrics) {
  state_->reporter.report(step, metrics);
}

void Job::mark(const std::string& activity, Line line) { state_->reporter.mark(activity, line); }

void Job::report_failure(const std::string& what) { state_->reporter.raise(what); }

}  // namespace muster

#pragma once

#include <ATen/core/Tensor.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "muster/errors.h"
#include "muster/reduction.h"

namespace muster {

namespace runtime {
struct JobState;
}

// The caller's line, which verdicts name. Leave such arguments out.
using Line = std::source_location;

// A collective under way. Its tensors are not to be touched until wait() has returned.
class [[nodiscard]] Work {
 public:
  explicit Work(std::function<void(Line)> wait) : wait_(std::move(wait)) {}

  // On a GPU, the result is then ready for whatever is queued on the current stream.
  void wait(Line line = Line::current()) const { wait_(line); }

 private:
  std::function<void(Line)> wait_;
};

struct JobOptions {
  // By default MUSTER_DEVICE; under another launcher, GPU LOCAL_RANK if each rank can have one;
  // else the CPU, with a warning if the machine has GPUs.
  std::optional<at::Device> device = {};
  // For joining, and for a collective in which nothing moves.
  std::chrono::milliseconds timeout = std::chrono::minutes(30);
  // Turn it off where the program's lines would mean nothing to those who run it.
  bool names_lines = true;
};

// This process as one rank of a job, placed by the variables that muster and torchrun set. Without
// them it is a job of one rank. It must outlive whatever is built on it.
//
// All ranks must call the same collectives in the same order, from one thread at a time, on tensors
// of the same size and type. Each may throw a CollectiveError.
class Job {
 public:
  // Returns once all ranks have joined.
  explicit Job(const JobOptions& options = {}, Line line = Line::current());
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] at::Device device() const;
  // How tensors on device() travel, such as "shared memory and TCP" or "NCCL".
  [[nodiscard]] std::string transport() const;
  // MUSTER_CHECKPOINT_DIR, or empty.
  [[nodiscard]] std::filesystem::path checkpoint_dir() const;

  // In place. Every rank ends with the same bits.
  void all_reduce(const at::Tensor& tensor, Reduction reduction = Reduction::Sum,
                  Line line = Line::current());
  // Several tensors of one type and device, as one call in the background.
  Work start_all_reduce(const std::vector<at::Tensor>& tensors,
                        Reduction reduction = Reduction::Sum, Line line = Line::current());
  void broadcast(const at::Tensor& tensor, int root = 0, Line line = Line::current());
  // Replaces `text` with the root's, whatever their lengths.
  void broadcast(std::string& text, int root = 0, Line line = Line::current());
  // The ranks' tensors, stacked along a new first dimension.
  [[nodiscard]] at::Tensor all_gather(const at::Tensor& tensor, Line line = Line::current());
  void barrier(Line line = Line::current());

  // A collective: whether any rank has had SIGTERM. From the first call of this or the next
  // function on, SIGTERM no longer ends the process.
  [[nodiscard]] bool should_stop(Line line = Line::current());
  // Whether this rank has had it.
  [[nodiscard]] bool was_told_to_stop();

  // Shows in the job's status. It never waits, and is cheap enough for every step: the newest value
  // of each metric is sent a few times a second, and at the end.
  void report(std::int64_t step, const std::map<std::string, double>& metrics = {});
  // Should this rank stall, its verdict says that it is "in" `activity`, such as "evaluation".
  void mark(const std::string& activity, Line line = Line::current());
  // Gives the verdict the text of an error that the program has caught, and will exit on.
  void report_failure(const std::string& what);

 private:
  friend class DataParallel;
  std::unique_ptr<runtime::JobState> state_;
};

}  // namespace muster

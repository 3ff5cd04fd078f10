#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "ddp/job_state.h"
#include "muster/data_parallel.h"

namespace muster::runtime {

// The state behind DataParallel. It is not c10d::Reducer, which regroups its buckets after the
// first step: sums across nodes would then round otherwise in a run that has just been resumed.
class Replica : public std::enable_shared_from_this<Replica> {
 public:
  Replica(JobState& job, const std::vector<at::Tensor>& parameters, DataParallel::Buffers buffers,
          const DataParallelOptions& options, Line line);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  ~Replica();

  void backward(const at::Tensor& loss, Line line);
  void on_gradient(std::size_t parameter);

  void pause() { ++pauses_; }
  void resume() { --pauses_; }

 private:
  // Parameters `first` up to `end`, which are of one type and device.
  struct Bucket {
    std::size_t first, end, ready = 0;
  };

  void check_same_model(const std::vector<at::Tensor>& tensors, Line line);
  void fill_buckets(std::size_t bucket_bytes);
  void broadcast(const std::vector<at::Tensor>& tensors, Line line);
  void send_next_bucket(CallQueue::Start when, const at::Tensor& extra = {});
  void finish_pass();
  void forget_pass();

  JobState& job_;
  std::vector<at::Tensor> parameters_;  // Those that train, last first: as backward reaches them.
  DataParallel::Buffers buffers_;       // Null if they are left alone.
  std::vector<Bucket> buckets_;
  std::vector<std::size_t> bucket_of_;
  at::Tensor all_used_;
  int pauses_ = 0;

  // Of the backward pass under way. Autograd has a thread for each device.
  std::mutex mutex_;
  bool is_explicit_ = false, has_begun_ = false;
  std::vector<bool> is_ready_;
  std::vector<Work> sent_;
};

}  // namespace muster::runtime

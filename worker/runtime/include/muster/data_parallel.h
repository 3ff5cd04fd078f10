#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "muster/job.h"

namespace muster {

namespace runtime {
class Replica;
}

struct DataParallelOptions {
  bool broadcast_buffers = true;
  // Gradients are sent in groups of about this size, while backward goes on.
  std::size_t bucket_bytes = 25 << 20;
};

// Keeps a model's replicas equal for as long as it lives. All start from rank 0's parameters and
// buffers, and each backward pass ends with the mean of the ranks' gradients and with rank 0's
// buffers. Use the model itself for forward passes, and move it to its device first.
class DataParallel {
 public:
  // Asked each time, because a model may replace a buffer.
  using Buffers = std::function<std::vector<at::Tensor>()>;

  // Lets gradients accumulate on each rank, until the first backward pass after its end.
  class [[nodiscard]] NoSync {
   public:
    explicit NoSync(DataParallel& owner);
    NoSync(const NoSync&) = delete;
    NoSync& operator=(const NoSync&) = delete;
    ~NoSync();

   private:
    runtime::Replica& replica_;
  };

  // A collective. `module` is a torch::nn::Module or a torch::jit::Module, and must outlive this.
  template <class Module>
    requires requires(Module& module) { module.buffers(); }
  DataParallel(Job& job, Module& module, const DataParallelOptions& options = {},
               Line line = Line::current())
      : DataParallel(
            job, listed(module.parameters()), [&module] { return listed(module.buffers()); },
            options, line) {}
  DataParallel(Job& job, const std::vector<at::Tensor>& parameters, Buffers buffers,
               const DataParallelOptions& options = {}, Line line = Line::current());
  DataParallel(const DataParallel&) = delete;
  DataParallel& operator=(const DataParallel&) = delete;
  ~DataParallel();

  // As loss.backward(), which works too. This also tells verdicts the line, and takes part when the
  // loss depends on no parameter or is undefined, as on a rank that has no samples.
  void backward(const at::Tensor& loss, Line line = Line::current());

  NoSync no_sync() { return NoSync(*this); }

 private:
  template <class Range>
  static std::vector<at::Tensor> listed(const Range& range) {
    std::vector<at::Tensor> tensors;
    tensors.reserve(range.size());
    for (const at::Tensor& tensor : range) tensors.push_back(tensor);
    return tensors;
  }

  std::shared_ptr<runtime::Replica> replica_;
};

}  // namespace muster

#pragma once

#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <torch/csrc/distributed/c10d/comm.hpp>
#include <torch/csrc/distributed/c10d/reducer.hpp>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

namespace muster::runtime {

// Keeps one model's replicas equal, as Python's DistributedDataParallel does: all start from rank
// 0's parameters, and each backward pass ends with the mean of the ranks' gradients.
class DataParallel {
 public:
  DataParallel(std::vector<at::Tensor> parameters,
               const c10::intrusive_ptr<c10d::ProcessGroup>& group)
      : parameters_(std::move(parameters)) {
    {
      const at::NoGradGuard no_grad;
      c10d::broadcast_coalesced(group, parameters_, c10d::kDefaultBucketBytesCap);
    }
    // One bucket to begin with; the reducer regroups them in the order of the first backward pass.
    std::vector<std::size_t> bucket(parameters_.size());
    std::iota(bucket.begin(), bucket.end(), std::size_t{0});
    reducer_ = make_reducer(parameters_, std::vector<std::vector<std::size_t>>{bucket}, group,
                            /*expect_sparse_gradients=*/std::vector<bool>(),
                            c10d::kDefaultBucketBytesCap, /*find_unused_parameters=*/false,
                            /*gradient_as_bucket_view=*/true,
                            /*param_names=*/std::unordered_map<std::size_t, std::string>(),
                            c10d::kDefaultFirstBucketBytes,
                            /*skip_all_reduce_unused_params=*/false, /*use_python_reducer=*/false);
  }

  // Replaces the gradients with the mean over ranks of those of `forward()`, and returns its loss.
  template <class Forward>
  at::Tensor compute_gradients(const Forward& forward) {
    // Not zero_grad(), which throws on gradients that are views of a bucket.
    for (at::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
    reducer_->prepare_for_forward();
    reducer_->rebuild_buckets();
    at::Tensor loss = forward();
    reducer_->prepare_for_backward({});
    loss.backward();
    return loss;
  }

 private:
  // Newer releases of PyTorch demand a twelfth argument, a list of bucket sizes.
  template <class... Arguments>
  static std::unique_ptr<c10d::Reducer> make_reducer(const Arguments&... arguments) {
    if constexpr (std::is_constructible_v<c10d::Reducer, const Arguments&...>) {
      return std::make_unique<c10d::Reducer>(arguments...);
    } else {
      return std::make_unique<c10d::Reducer>(arguments..., std::vector<std::int64_t>());
    }
  }

  std::vector<at::Tensor> parameters_;
  std::unique_ptr<c10d::Reducer> reducer_;
};

}  // namespace muster::runtime

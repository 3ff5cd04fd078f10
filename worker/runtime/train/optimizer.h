#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <vector>

#include "train/models.h"
#include "train/options.h"

namespace muster::runtime {

// AdamW or SGD on ATen's fused kernels, which torch::optim does not use.
class Optimizer {
 public:
  // `options` must outlive this.
  Optimizer(const Options& options, const Model& model);

  // Clips the gradients, updates the parameters that have one, and drops the gradients.
  void step(double learning_rate);

  // Such as "output.bias.exp_avg". All exist from the start.
  [[nodiscard]] std::map<std::string, at::Tensor> state_dict() const;

 private:
  struct Slot {
    std::string name;
    at::Tensor parameter;
    // Each is undefined where the optimizer has no use for it.
    at::Tensor momentum;
    at::Tensor variance;
    at::Tensor steps;
  };

  const Options& options_;
  std::vector<Slot> slots_;
};

}  // namespace muster::runtime

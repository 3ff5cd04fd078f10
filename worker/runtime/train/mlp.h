#pragma once

#include <torch/nn/module.h>
#include <torch/nn/modules/linear.h>

#include "dataset.h"

namespace muster::runtime {

class Mlp : public torch::nn::Module {
 public:
  // One row of logits for each row of pixels.
  at::Tensor forward(const at::Tensor& inputs) {
    return output_(second_(first_(inputs).relu_()).relu_());
  }

 private:
  static constexpr int kWidth = 512;

  torch::nn::Linear first_ = register_module("first", torch::nn::Linear(kImagePixels, kWidth));
  torch::nn::Linear second_ = register_module("second", torch::nn::Linear(kWidth, kWidth));
  torch::nn::Linear output_ = register_module("output", torch::nn::Linear(kWidth, kClasses));
};

}  // namespace muster::runtime

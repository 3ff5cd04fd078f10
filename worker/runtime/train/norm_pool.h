#pragma once

#include <ATen/core/Tensor.h>
#include <torch/nn/modules/batchnorm.h>

namespace muster::runtime {

// relu(max_pool2d(norm(images), 2)), for a `norm` with PyTorch's default options. Training in
// float32 on a CPU takes fused kernels, and all else takes LibTorch's.
at::Tensor norm_pool_relu(torch::nn::BatchNorm2d& norm, const at::Tensor& images);

}  // namespace muster::runtime

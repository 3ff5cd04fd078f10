#pragma once

#include <cstdint>
#include <functional>
#include <vector>

// Batch normalization in training, a 2 by 2 max-pool and ReLU as one layer, on float32 images in
// channels-last order. Neither the normalized images nor their gradient, which is mostly zeros,
// is ever written to memory.
namespace muster::runtime::norm_pool {

constexpr std::int64_t kLanes = 4;

// Calls the function with each number below the count, in any order and on any thread.
using ForEach = void (*)(std::int64_t count, const std::function<void(std::int64_t)>& function);

struct Batch {
  const float* values = nullptr;
  std::int64_t images = 0;
  std::int64_t height = 0, width = 0;  // Even.
  std::int64_t channels = 0;           // A multiple of kLanes.
  ForEach for_each = nullptr;          // Results do not depend on how it shares the images out.

  [[nodiscard]] std::int64_t values_per_channel() const { return images * height * width; }
};

// Of each channel. The variance is the biased one.
struct Moments {
  std::vector<float> mean, variance;
};

// Each has a value for each channel.
struct Norm {
  const float *mean, *inverse_deviation, *weight, *bias;
};

// Each has a value for each window and channel. `winners` are the inputs that the pool chose.
template <class Float>
struct Pooled {
  Float *outputs, *winners;
};

struct Gradients {
  float *inputs, *weight, *bias;
};

Moments moments_of(const Batch& batch);

// As in PyTorch, the first of equal values wins a window.
void forward(const Batch& batch, const Norm& norm, const Pooled<float>& pooled);

void backward(const Batch& batch, const Norm& norm, const Pooled<const float>& pooled,
              const float* output_gradient, const Gradients& gradients);

}  // namespace muster::runtime::norm_pool

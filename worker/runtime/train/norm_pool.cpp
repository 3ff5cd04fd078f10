#include "train/norm_pool.h"

#include <ATen/TensorIterator.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/tensor.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cstring>

#include "train/norm_pool_kernels.h"

namespace muster::runtime {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto kChannelsLast = at::MemoryFormat::ChannelsLast;

// at::parallel_for is serial in a program that is built without OpenMP. An iterator is not.
void on_libtorchs_threads(std::int64_t count, const std::function<void(std::int64_t)>& function) {
  const at::Tensor numbers = at::arange(count, at::kLong);
  const auto loop = [&](char** data, const std::int64_t* strides, std::int64_t size,
                        std::int64_t /*rows*/) {
    for (std::int64_t i = 0; i < size; ++i) {
      std::int64_t number = 0;
      std::memcpy(&number, data[0] + i * strides[0], sizeof number);
      function(number);
    }
  };
  at::TensorIteratorConfig().add_const_input(numbers).build().for_each(loop, /*grain_size=*/1);
}

const float* floats_in(const at::Tensor& tensor) { return tensor.const_data_ptr<float>(); }
float* room_in(const at::Tensor& tensor) { return tensor.mutable_data_ptr<float>(); }

norm_pool::Batch batch_of(const at::Tensor& images) {
  return {.values = floats_in(images),
          .images = images.size(0),
          .height = images.size(2),
          .width = images.size(3),
          .channels = images.size(1),
          .for_each = on_libtorchs_threads};
}

// The mean and the deviation must be those of the images: their gradient is part of the images'.
struct NormPool : torch::autograd::Function<NormPool> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& images,
                            const at::Tensor& mean, const at::Tensor& inverse_deviation,
                            const at::Tensor& weight, const at::Tensor& bias) {
    const norm_pool::Batch batch = batch_of(images);
    at::Tensor outputs =
        at::empty({batch.images, batch.channels, batch.height / 2, batch.width / 2},
                  images.options(), kChannelsLast);
    const at::Tensor winners = at::empty_like(outputs);
    norm_pool::forward(
        batch, {floats_in(mean), floats_in(inverse_deviation), floats_in(weight), floats_in(bias)},
        {.outputs = room_in(outputs), .winners = room_in(winners)});
    context->save_for_backward({images, mean, inverse_deviation, weight, bias, outputs, winners});
    return outputs;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    enum Saved { Images, Mean, InverseDeviation, Weight, Bias, Outputs, Winners };
    const variable_list saved = context->get_saved_variables();
    const auto read = [&](Saved which) { return floats_in(saved[which]); };
    const at::Tensor of_outputs = gradients.front().contiguous(kChannelsLast);
    const at::Tensor of_images = at::empty_like(saved[Images]);
    const at::Tensor of_weight = at::empty_like(saved[Weight]);
    const at::Tensor of_bias = at::empty_like(saved[Bias]);
    norm_pool::backward(
        batch_of(saved[Images]), {read(Mean), read(InverseDeviation), read(Weight), read(Bias)},
        {.outputs = read(Outputs), .winners = read(Winners)}, floats_in(of_outputs),
        {.inputs = room_in(of_images), .weight = room_in(of_weight), .bias = room_in(of_bias)});
    return {of_images, {}, {}, of_weight, of_bias};
  }
};

bool suits_the_kernels(const at::Tensor& images) {
  return images.is_cpu() && images.scalar_type() == at::kFloat && images.numel() > 0 &&
         images.size(1) % norm_pool::kLanes == 0 && images.size(2) % 2 == 0 &&
         images.size(3) % 2 == 0;
}

void update_running_statistics(torch::nn::BatchNorm2d& norm, const at::Tensor& mean,
                               const at::Tensor& variance, double count) {
  const at::NoGradGuard no_grad;
  const double momentum = norm->options.momentum().value();
  norm->running_mean.lerp_(mean, momentum);
  norm->running_var.lerp_(variance.mul(count / (count - 1)), momentum);
  norm->num_batches_tracked.add_(1);
}

}  // namespace

at::Tensor norm_pool_relu(torch::nn::BatchNorm2d& norm, const at::Tensor& images) {
  if (!norm->is_training() || !suits_the_kernels(images)) {
    return at::max_pool2d(norm(images), 2).relu();
  }
  const at::Tensor dense = images.contiguous(kChannelsLast);
  const norm_pool::Batch batch = batch_of(dense);
  const norm_pool::Moments moments = norm_pool::moments_of(batch);
  const at::Tensor mean = at::tensor(at::ArrayRef<float>(moments.mean));
  const at::Tensor variance = at::tensor(at::ArrayRef<float>(moments.variance));
  update_running_statistics(norm, mean, variance, static_cast<double>(batch.values_per_channel()));
  return NormPool::apply(dense, mean, variance.add(norm->options.eps()).rsqrt_(), norm->weight,
                         norm->bias);
}

}  // namespace muster::runtime

#include "train/optimizer.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <unordered_set>
#include <utility>

namespace muster::runtime {
namespace {

// PyTorch's defaults.
constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
constexpr double kEpsilon = 1e-8;

// Fused kernels walk a parameter and its gradient through memory side by side.
at::Tensor take_gradient(const at::Tensor& parameter) {
  at::Tensor gradient = std::exchange(parameter.mutable_grad(), at::Tensor());
  if (gradient.strides() == parameter.strides()) return gradient;
  return at::empty_like(parameter).copy_(gradient);
}

// As torch.nn.utils.clip_grad_norm_, without waiting for the device.
void clip(at::TensorList gradients, double limit) {
  const at::Tensor norm = at::linalg_vector_norm(at::stack(at::_foreach_norm(gradients)));
  at::_foreach_mul_(gradients, norm.add(1e-6).reciprocal_().mul_(limit).clamp_max_(1));
}

}  // namespace

Optimizer::Optimizer(const Options& options, const Model& model) : options_(options) {
  const bool is_adamw = options.optimizer == OptimizerKind::AdamW;
  std::unordered_set<const void*> unnamed;
  for (const at::Tensor& parameter : model.parameters()) {
    if (parameter.requires_grad()) unnamed.insert(parameter.unsafeGetTensorImpl());
  }
  for (const auto& [name, tensor] : model.state_dict()) {
    if (unnamed.erase(tensor.unsafeGetTensorImpl()) == 0) continue;
    Slot& slot = slots_.emplace_back(Slot{.name = name, .parameter = tensor});
    if (is_adamw || options.momentum > 0) slot.momentum = at::zeros_like(tensor);
    if (is_adamw) slot.variance = at::zeros_like(tensor);
    if (is_adamw) slot.steps = at::zeros({}, tensor.options());
  }
}

void Optimizer::step(double learning_rate) {
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> parameters;
  std::vector<at::Tensor> gradients;
  std::vector<at::Tensor> momenta;
  std::vector<at::Tensor> variances;
  std::vector<at::Tensor> steps;
  for (const Slot& slot : slots_) {
    if (!slot.parameter.grad().defined()) continue;
    parameters.push_back(slot.parameter);
    gradients.push_back(take_gradient(slot.parameter));
    if (slot.momentum.defined()) momenta.push_back(slot.momentum);
    variances.push_back(slot.variance);
    steps.push_back(slot.steps);
  }
  if (parameters.empty()) return;
  if (options_.clip_norm) clip(gradients, *options_.clip_norm);

  if (options_.optimizer == OptimizerKind::AdamW) {
    at::_foreach_add_(steps, 1);
    at::_fused_adamw_(parameters, gradients, momenta, variances, {}, steps, learning_rate, kBeta1,
                      kBeta2, options_.decay(), kEpsilon,
                      /*amsgrad=*/false, /*maximize=*/false);
  } else {
    // With no dampening, momentum that starts at 0 needs no first step of its own.
    at::_fused_sgd_(parameters, gradients, momenta, options_.decay(), options_.momentum,
                    learning_rate, /*dampening=*/0, /*nesterov=*/false,
                    /*maximize=*/false, /*is_first_step=*/false);
  }
}

std::map<std::string, at::Tensor> Optimizer::state_dict() const {
  std::map<std::string, at::Tensor> state;
  for (const Slot& slot : slots_) {
    if (options_.optimizer == OptimizerKind::AdamW) {
      state[slot.name + ".exp_avg"] = slot.momentum;
      state[slot.name + ".exp_avg_sq"] = slot.variance;
      state[slot.name + ".step"] = slot.steps;
    } else if (slot.momentum.defined()) {
      state[slot.name + ".momentum_buffer"] = slot.momentum;
    }
  }
  return state;
}

}  // namespace muster::runtime

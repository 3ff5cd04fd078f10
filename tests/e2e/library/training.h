// Trains as the test has planned, and records every gradient. training_model.py is the same model.
#pragma once

#include <torch/nn/module.h>
#include <torch/optim/sgd.h>

#include <string>
#include <vector>

#include "exchange.h"
#include "muster/data_parallel.h"

namespace scenarios {

class PlannedModel : public torch::nn::Module {
 public:
  explicit PlannedModel(const Plan& plan) {
    for (const Plan& entry : plan["parameters"].items()) {
      register_parameter(entry["name"]->toStringRef(), entry["value"]->toTensor().clone(),
                         entry["trained"]->toBool());
    }
    for (const Plan& entry : plan["buffers"].items()) {
      register_buffer(entry["name"]->toStringRef(), entry["value"]->toTensor().clone());
    }
  }

  at::Tensor forward(const at::Tensor& images, bool uses_rare) {
    const auto own = named_parameters();
    at::Tensor features = at::conv2d(images, own["filters"], own["filter_bias"]).tanh().flatten(1);
    if (!named_buffers().is_empty()) features = normalize(features);
    features = at::linear(features, own["hidden"], own["frozen"]).tanh();
    const at::Tensor outputs = at::linear(features, own["head"]) * own["gain"];
    return uses_rare ? outputs + at::linear(features, own["rare"]) : outputs;
  }

 private:
  // The result depends on `center`, so a rank that kept its own would get other gradients.
  at::Tensor normalize(const at::Tensor& features) {
    const auto own = named_buffers();
    own["batches"].add_(1);
    own["center"].lerp_(features.detach().mean(0), 0.5);
    return at::batch_norm((features - own["center"]).tanh(), {}, {}, own["mean"], own["variance"],
                          /*training=*/true, /*momentum=*/0.1, /*eps=*/0.1,
                          /*cudnn_enabled=*/false);
  }
};

inline void train_as_planned(muster::Job& job, const Plan& plan, Results& results) {
  PlannedModel model(plan);
  muster::DataParallel replicas(
      job, model,
      {.broadcast_buffers = plan["broadcast_buffers"]->toBool(),
       .bucket_bytes = static_cast<std::size_t>(plan["bucket_bytes"]->toInt())});
  torch::optim::SGD optimizer(model.parameters(), plan["learning_rate"]->toDouble());

  const auto backward = [&](const Plan& batch) {
    const at::Tensor images = batch["images"]->toTensor();
    const bool plain = plan["plain_backward"]->toBool();
    if (images.size(0) == 0 && !plain) return replicas.backward(at::Tensor());
    const at::Tensor outputs = model.forward(images, batch["uses_rare"]->toBool());
    const at::Tensor errors = outputs - batch["targets"]->toTensor();
    const at::Tensor loss = errors.square().sum() * batch["weight"]->toDouble();
    plain ? loss.backward() : replicas.backward(loss);
  };

  const std::string name = plan["name"]->toStringRef() + "/";
  int number = 0;
  for (const Plan& step : plan["steps"].items()) {
    optimizer.zero_grad(plan["set_to_none"]->toBool());
    for (const Plan& batch : step.items()) {
      if (batch["syncs"]->toBool()) {
        backward(batch);
      } else {
        const auto accumulating = replicas.no_sync();
        backward(batch);
      }
    }
    const std::string prefix = name + "gradient " + std::to_string(number++) + " of ";
    for (const auto& parameter : model.named_parameters()) {
      const at::Tensor& gradient = parameter->grad();
      if (gradient.defined()) results.insert(prefix + parameter.key(), gradient.clone());
    }
    optimizer.step();
  }
  for (const auto& parameter : model.named_parameters()) {
    results.insert(name + parameter.key(), parameter->detach());
  }
  for (const auto& buffer : model.named_buffers()) results.insert(name + buffer.key(), *buffer);
}

inline void planned_training(muster::Job& job) {
  Results results;
  for (const Plan& plan : read_plan(job).items()) train_as_planned(job, plan, results);
  write_results(job, results);
}

}  // namespace scenarios

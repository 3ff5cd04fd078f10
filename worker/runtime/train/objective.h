#pragma once

#include <ATen/core/Reduction.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/mse_loss.h>

#include <cstdint>

#include "train/dataset.h"
#include "train/feeder.h"
#include "train/fit.h"
#include "train/models.h"
#include "train/options.h"

namespace muster::runtime {

// Runs the model and scores its outputs. A score is a sum over target values, of which a sample
// may have several.
class Objective {
 public:
  Objective(const Options& options, const Dataset& dataset, Model& model)
      : options_(options), dataset_(dataset), model_(model) {}

  // Of the first `counted` samples.
  at::Tensor loss(const Batch& batch, std::int64_t counted) {
    at::Tensor outputs = predict(batch.inputs);
    at::Tensor targets = batch.targets;
    if (counted < targets.size(0)) {
      outputs = outputs.narrow(0, 0, counted);
      targets = targets.narrow(0, 0, counted);
    }
    if (options_.loss == LossKind::Mse) {
      return at::mse_loss(outputs, targets.to(at::kFloat).view_as(outputs), at::Reduction::Sum);
    }
    return at::cross_entropy_loss(outputs, targets.to(at::kLong), {}, at::Reduction::Sum);
  }

  // What the test split is measured by: right answers for classes, and otherwise the loss.
  [[nodiscard]] const char* test_metric() const {
    return options_.loss == LossKind::Mse ? "testLoss" : "accuracy";
  }
  at::Tensor test_score(const Batch& batch) {
    if (options_.loss == LossKind::Mse) return loss(batch, batch.targets.size(0));
    return predict(batch.inputs).argmax(1).eq(batch.targets).sum();
  }

  [[nodiscard]] double values_per_sample() const {
    return static_cast<double>(dataset_.train.targets.row_values());
  }

 private:
  at::Tensor predict(const at::Tensor& inputs) {
    const at::Tensor outputs = model_.forward(inputs, options_.precision);
    check_outputs(options_, dataset_, inputs.size(0), outputs.sizes().vec());
    // A bad label would otherwise be found late, and on a GPU with no useful message.
    if (options_.loss == LossKind::CrossEntropy && outputs.size(1) != checked_classes_) {
      check_labels(dataset_, outputs.size(1));
      checked_classes_ = outputs.size(1);
    }
    return outputs.to(at::kFloat);
  }

  const Options& options_;
  const Dataset& dataset_;
  Model& model_;
  std::int64_t checked_classes_ = -1;
};

}  // namespace muster::runtime

#include "trainer.h"

#include <torch/optim/adamw.h>
#include <torch/optim/sgd.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "data_parallel.h"
#include "dataset.h"
#include "idx.h"
#include "mlp.h"
#include "process_group.h"
#include "progress.h"
#include "reporter.h"
#include "sampler.h"

namespace muster::runtime {
namespace {

using std::chrono::steady_clock;

constexpr int kEvaluationBatchSize = 512;

std::unique_ptr<torch::optim::Optimizer> make_optimizer(const Options& options, const Mlp& model) {
  namespace optim = torch::optim;
  if (options.optimizer == OptimizerKind::Sgd) {
    return std::make_unique<optim::SGD>(model.parameters(), options.learning_rate);
  }
  return std::make_unique<optim::AdamW>(model.parameters(),
                                        optim::AdamWOptions(options.learning_rate));
}

// These two borrow the batch's memory.
at::Tensor inputs_of(Batch& batch) {
  return at::from_blob(batch.inputs.data(), {std::ssize(batch.labels), kImagePixels}, at::kFloat);
}

at::Tensor labels_of(Batch& batch) {
  return at::from_blob(batch.labels.data(), {std::ssize(batch.labels)}, at::kLong);
}

class Trainer {
 public:
  Trainer(const Options& options, const Placement& placement)
      : options_(options),
        reporter_(placement.agent_socket, placement.rank),
        dataset_(load_dataset(options.data)),
        group_(join_job(placement)),
        replicas_(model_.parameters(), group_),
        optimizer_(make_optimizer(options, model_)) {}

  void run() {
    check_data_matches_rank_0();
    for (int epoch = 1; epoch <= options_.epochs; ++epoch) {
      train_epoch(epoch);
      const Report summary = progress_.summarize_epoch(test_accuracy());
      reporter_.send(summary);
      if (group_->getRank() == 0) {
        std::cout << epoch_line(epoch, options_.epochs, summary) << std::endl;
      }
    }
  }

 private:
  // Each host reads its own copy, and copies of different sizes would put the ranks out of step.
  void check_data_matches_rank_0() {
    const std::vector own{std::ssize(dataset_.train), std::ssize(dataset_.test)};
    std::vector<at::Tensor> shared{at::tensor(at::IntArrayRef(own), at::kLong)};
    group_->broadcast(shared)->wait();
    const std::int64_t* first = shared[0].data_ptr<std::int64_t>();
    if (own[0] == first[0] && own[1] == first[1]) return;
    throw DataError(options_.data,
                    std::to_string(own[0]) + " training and " + std::to_string(own[1]) +
                        " test samples, but rank 0 has " + std::to_string(first[0]) + " and " +
                        std::to_string(first[1]),
                    "put the same files on every node");
  }

  void train_epoch(int epoch) {
    Sampler sampler = sampler_for(dataset_.train, options_.batch_size);
    sampler.shuffle(options_.seed, epoch);
    progress_.start_epoch(steady_clock::now());
    for (std::size_t step = 0; step < sampler.steps(); ++step) {
      const std::size_t samples = sampler.joined_batch(step).size();
      Batch batch = gather(dataset_.train, sampler.own_batch(step), dataset_.standardizer);
      const double loss_sum = train_step(batch, samples);
      if (const auto report = progress_.finish_step(samples, loss_sum, steady_clock::now())) {
        reporter_.send(*report);
      }
    }
  }

  // Returns the loss summed over the joined batch.
  double train_step(Batch& batch, std::size_t joined_samples) {
    // Ranks' gradients are averaged, so this gives each sample the same weight even when the last
    // batch leaves some ranks with fewer, or none.
    const double weight = group_->getSize() / static_cast<double>(joined_samples);
    const at::Tensor loss = replicas_.compute_gradients([&] {
      const at::Tensor logits = model_.forward(inputs_of(batch));
      return at::cross_entropy_loss(logits, labels_of(batch), {}, at::Reduction::Sum) * weight;
    });
    // Every rank sees the same sum, so all stop at the same step.
    const double loss_sum = sum_over_ranks(loss.item<double>() / weight);
    if (!std::isfinite(loss_sum)) {
      throw std::runtime_error("the loss is not finite at step " +
                               std::to_string(progress_.steps_done() + 1) +
                               "; try a lower learning rate");
    }
    optimizer_->step();
    return loss_sum;
  }

  double test_accuracy() {
    const at::NoGradGuard no_grad;
    const Sampler sampler = sampler_for(dataset_.test, kEvaluationBatchSize);
    double correct = 0;
    for (std::size_t step = 0; step < sampler.steps(); ++step) {
      Batch batch = gather(dataset_.test, sampler.own_batch(step), dataset_.standardizer);
      const at::Tensor guesses = model_.forward(inputs_of(batch)).argmax(1);
      correct += guesses.eq(labels_of(batch)).sum().item<double>();
    }
    return sum_over_ranks(correct) / static_cast<double>(dataset_.test.size());
  }

  double sum_over_ranks(double value) {
    std::vector<at::Tensor> tensors{at::full({1}, value, at::kDouble)};
    group_->allreduce(tensors)->wait();
    return tensors[0].item<double>();
  }

  [[nodiscard]] Sampler sampler_for(const Split& split, int batch_size) const {
    return {split.size(), batch_size, group_->getRank(), group_->getSize()};
  }

  Options options_;
  Reporter reporter_;
  Dataset dataset_;  // Before group_: bad data should fail without waiting for the other ranks.
  c10::intrusive_ptr<c10d::ProcessGroup> group_;
  Mlp model_;
  DataParallel replicas_;
  std::unique_ptr<torch::optim::Optimizer> optimizer_;
  Progress progress_;
};

}  // namespace

void train(const Options& options, const Placement& placement) {
  if (placement.rank == 0 && !placement.device.empty() && placement.device != "cpu") {
    std::cout << "muster-train has no GPU support: training on the CPU, not on " << placement.device
              << std::endl;
  }
  try {
    at::manual_seed(options.seed + static_cast<std::uint64_t>(placement.rank));
    Trainer(options, placement).run();
  } catch (const c10::Error& error) {
    throw std::runtime_error(error.what_without_backtrace());
  }
}

}  // namespace muster::runtime

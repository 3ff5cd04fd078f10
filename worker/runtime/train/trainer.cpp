#include "train/trainer.h"

#include <ATen/Context.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "muster/ddp.h"
#include "storage/checkpoint_folder.h"
#include "train/complain.h"
#include "train/feeder.h"
#include "train/models.h"
#include "train/objective.h"
#include "train/optimizer.h"
#include "train/passes.h"
#include "train/progress.h"
#include "train/recipe.h"
#include "train/schedule.h"
#include "train/settings.h"

namespace muster::runtime {
namespace {

constexpr int kExitStopped = 128 + SIGTERM;

// Each node reads its own copy of the files, and a rank with other ones would spoil the rest.
Settings agree_on_settings(Job& job, const Options& options, const Dataset& dataset) {
  job.mark("loading data");
  Settings resumable = resumable_settings(options, dataset, job.size());
  const std::string own = shared_settings(options, resumable);
  std::string first = own;
  job.broadcast(first);
  check_same_as_rank_0(options, own, first);
  return resumable;
}

std::unique_ptr<Model> seeded_model(Job& job, const Options& options) {
  job.mark("loading the model");
  at::manual_seed(options.seed + static_cast<std::uint64_t>(job.rank()));
  return make_model(options, job.device());
}

class Trainer {
 public:
  Trainer(Job& job, const Options& options, const Dataset& dataset, const Settings& resumable)
      : job_(job),
        options_(options),
        dataset_(dataset),
        resumable_(resumable),
        standardizer_(fit_standardizer(dataset.train.inputs)),
        model_(seeded_model(job, options)),
        replicas_(job, *model_),
        optimizer_(options, *model_),
        objective_(options, dataset, *model_),
        checkpoints_(
            job, [this] { return model_->state_dict(); },
            [this] { return optimizer_.state_dict(); },
            {.folder = options.checkpoint_dir,
             .keep = options.checkpoint_keep,
             .settings = resumable,
             .any_world_size = true}),
        sampler_(Sampler::with_joined_batch(dataset.train.size(), options.joined_batch(job.size()),
                                            job.rank(), job.size())),
        feeder_(dataset.train, standardizer_, job.device()),
        last_step_(static_cast<std::int64_t>(sampler_.steps()) * options.epochs) {
    if (options.max_steps) last_step_ = std::min<std::int64_t>(last_step_, *options.max_steps);
  }

  int run() {
    // From here on, SIGTERM waits for a checkpoint.
    static_cast<void>(job_.was_told_to_stop());
    job_.mark("resuming from a checkpoint");
    refuse_folder_of_another_run();
    progress_ = Progress(checkpoints_.resume());
    if (position().step >= last_step_) say("no steps are left to train");
    // Checkpoints come before their epoch's evaluation, so a resumed run never misses one.
    for (;; progress_.start_next_epoch()) {
      if (!train_epoch()) {
        say("stopped by SIGTERM after step " + std::to_string(position().step));
        return kExitStopped;
      }
      Metrics metrics = progress_.summarize_epoch();
      if (dataset_.test) metrics[objective_.test_metric()] = evaluate(*dataset_.test);
      job_.report(position().step, metrics);
      say(epoch_line(position(), options_.epochs, metrics));
      if (position().step >= last_step_) return 0;
    }
  }

 private:
  // Returns false if the job was told to stop.
  bool train_epoch() {
    sampler_.shuffle(options_.seed, position().epoch);
    model_->set_training(true);
    job_.mark("training");
    while (position().batch < sampler_.steps() && position().step < last_step_) {
      const bool must_stop = train_step();
      const std::int64_t step = position().step;
      const bool is_due = options_.checkpoint_every > 0 && step % options_.checkpoint_every == 0;
      if (must_stop || step == last_step_) {
        save_checkpoint();
      } else if (is_due) {
        save_checkpoint_if_there_is_room();
      }
      if (must_stop) return false;
      // Unpacks them after the first step, so that damage does not wait a whole epoch to be found.
      if (dataset_.test) dataset_.test->inputs.content.get();
    }
    return true;
  }

  // Returns whether any rank was told to stop.
  bool train_step() {
    const auto start = std::chrono::steady_clock::now();
    const std::size_t samples = sampler_.joined_batch(position().batch).size();
    const double own_loss = compute_gradients(samples) / objective_.values_per_sample();
    // Every rank sees the same sums, so all stop at the same step.
    const auto [loss, stops] = sum_over_ranks<2>({own_loss, job_.was_told_to_stop() ? 1.0 : 0.0});
    if (!std::isfinite(loss)) {
      throw std::runtime_error("the loss is not finite at step " +
                               std::to_string(position().step + 1) + "; try a lower learning rate");
    }
    optimizer_.step(learning_rate_at(options_, position().step, last_step_));
    const Metrics metrics =
        progress_.finish_step(samples, loss, std::chrono::steady_clock::now() - start);
    job_.report(position().step, metrics);
    return stops > 0;
  }

  // Returns this rank's share of the loss.
  double compute_gradients(std::size_t joined_samples) {
    // Ranks' gradients are averaged, so this gives each sample the same weight even when the last
    // batch leaves some ranks with fewer, or none.
    const double weight =
        job_.size() / (static_cast<double>(joined_samples) * objective_.values_per_sample());
    const std::vector<Pass> passes = passes_of(position().batch);
    if (passes.empty()) {
      replicas_.backward({});
      return 0;
    }
    at::Tensor total;
    const auto run = [&](const Pass& pass, const Pass* next) {
      const at::Tensor loss =
          objective_.loss(feeder_.take(pass.samples), static_cast<std::int64_t>(pass.counted));
      total = total.defined() ? total.add(loss.detach()) : loss.detach();
      if (next != nullptr) feeder_.prefetch(next->samples);
      replicas_.backward(loss.mul(weight));
    };
    for (std::size_t i = 0; i + 1 < passes.size(); ++i) {
      const auto accumulate = replicas_.no_sync();
      run(passes[i], &passes[i + 1]);
    }
    const std::vector<Pass> later = passes_of(position().batch + 1);
    run(passes.back(), later.empty() ? nullptr : &later.front());
    return total.item<double>();
  }

  [[nodiscard]] std::vector<Pass> passes_of(std::size_t batch) const {
    if (batch >= sampler_.steps()) return {};
    return cut_into_passes(sampler_.own_batch(batch), static_cast<std::size_t>(options_.batch_size),
                           dataset_.train.size());
  }

  double evaluate(const Split& split) {
    job_.mark("evaluation");
    const at::NoGradGuard no_grad;
    model_->set_training(false);
    const Sampler sampler(split.size(), options_.batch_size, job_.rank(), job_.size());
    Feeder feeder(split, standardizer_, job_.device());
    const at::Tensor score = at::zeros({}, at::TensorOptions(job_.device()).dtype(at::kDouble));
    for (std::size_t step = 0; step < sampler.steps(); ++step) {
      const auto samples = sampler.own_batch(step);
      if (!samples.empty()) score.add_(objective_.test_score(feeder.take(samples)));
    }
    const double values = static_cast<double>(split.size()) * objective_.values_per_sample();
    return sum_over_ranks<1>({score.item<double>()}).front() / values;
  }

  [[nodiscard]] std::filesystem::path folder() const {
    return options_.checkpoint_dir.value_or(job_.checkpoint_dir());
  }

  // Not before it is needed, so that a new run's first step does not wait for it.
  const Recipe& recipe() {
    if (recipe_.empty()) recipe_ = recipe_of(options_, dataset_);
    return recipe_;
  }

  void refuse_folder_of_another_run() {
    std::string refusal;
    try {
      const bool looks = job_.rank() == 0 && !folder().empty();
      if (const auto newest = looks ? CheckpointFolder(folder()).peek() : std::nullopt)
        refusal = why_not_ours(newest->first, newest->second, {resumable_, recipe(), last_step_});
    } catch (const std::exception& error) {
      refusal = error.what();
    }
    job_.broadcast(refusal);
    if (!refusal.empty()) throw CheckpointError(refusal);
  }

  void save_checkpoint() {
    job_.mark("a checkpoint");
    refuse_folder_of_another_run();  // It may have started since this one did.
    Position saved = position();
    for (const auto& [name, value] : job_.rank() == 0 && !folder().empty() ? recipe() : Recipe())
      saved.values[name] = value;
    // Whoever uses the weights must treat pixels as training did.
    if (standardizer_) {
      saved.values["pixelMean"] = standardizer_->mean;
      saved.values["pixelScale"] = standardizer_->inverse_deviation;
    }
    checkpoints_.save(saved);
    job_.mark("training");
  }

  // The work since the last checkpoint would be lost by failing now.
  void save_checkpoint_if_there_is_room() {
    try {
      save_checkpoint();
    } catch (const CheckpointError& error) {
      const std::string what = error.what();
      const auto tells_of = [&](int code) {
        return what.find(std::strerror(code)) != std::string::npos;
      };
      if (!tells_of(ENOSPC) && !tells_of(EDQUOT)) throw;
      say("no checkpoint at step " + std::to_string(position().step) + ": " + what);
      job_.mark("training");
    }
  }

  template <std::size_t N>
  std::array<double, N> sum_over_ranks(std::array<double, N> values) {
    job_.all_reduce(at::from_blob(values.data(), {std::ssize(values)}, at::kDouble));
    return values;
  }

  void say(const std::string& line) const {
    if (job_.rank() == 0) std::cout << line + "\n" << std::flush;
  }

  [[nodiscard]] const Position& position() const { return progress_.position(); }

  Job& job_;
  const Options& options_;
  const Dataset& dataset_;
  Settings resumable_;
  Recipe recipe_;
  std::optional<Standardizer> standardizer_;
  std::unique_ptr<Model> model_;
  DataParallel replicas_;
  Optimizer optimizer_;
  Objective objective_;
  Checkpoints checkpoints_;
  Sampler sampler_;
  Feeder feeder_;
  Progress progress_;
  std::int64_t last_step_;
};

void introduce(const Job& job, const Options& options) {
  if (job.rank() != 0) return;
  std::string line = "training " + options.model + " on " + job.device().str();
  if (job.size() > 1) line += ", " + std::to_string(job.size()) + " ranks over " + job.transport();
  if (job.size() == 1 && job.transport() == "NCCL") line += ", 1 rank over NCCL";
  std::cout << line + "\n" << std::flush;
}

// While the job lives, so that the other ranks hear of it no sooner than the agent.
int fail(Job& job, const std::string& what) {
  complain(what);
  job.report_failure(what);
  return 1;
}

int train_in(Job& job, const Options& options, const Dataset& dataset) {
  try {
    introduce(job, options);
    return Trainer(job, options, dataset, agree_on_settings(job, options, dataset)).run();
  } catch (const c10::Error& error) {
    return fail(job, error.what_without_backtrace());
  } catch (const std::exception& error) {
    return fail(job, error.what());
  }
}

}  // namespace

int train(const Options& options, const Dataset& dataset) {
  try {
    Job job({.names_lines = false});
    return train_in(job, options, dataset);
  } catch (const c10::Error& error) {
    throw std::runtime_error(error.what_without_backtrace());
  }
}

}  // namespace muster::runtime

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "muster/job.h"
#include "muster/position.h"

namespace torch::optim {
class Optimizer;
}

namespace muster {

// Thrown on all ranks alike.
class CheckpointError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CheckpointOptions {
  // By default Job::checkpoint_dir(). Only rank 0's counts; if that is empty, nothing is written.
  std::optional<std::filesystem::path> folder = {};
  // How many of the newest are kept.
  int keep = 3;
  // Whatever must be as it was for a checkpoint to be resumed, such as the batch size.
  std::map<std::string, std::string> settings = {};
  // Set it if a position means the same to any number of ranks.
  bool any_world_size = false;
};

// Saves and restores a model, its optimizer, every rank's random generators and a position.
// Rank 0 alone reads and writes the folder, and it is rank 0's model and optimizer that are saved.
class Checkpoints {
 public:
  using Tensors = std::map<std::string, at::Tensor>;
  // Asked each time, because a model may replace a buffer. Its tensors are restored in place.
  using Source = std::function<Tensors()>;

  // `module` is a torch::nn::Module or a torch::jit::Module. It and `optimizer` must outlive this.
  template <class Module>
    requires requires(Module& module) { module.named_buffers(); }
  Checkpoints(Job& job, Module& module, torch::optim::Optimizer& optimizer,
              CheckpointOptions options = {})
      : Checkpoints(
            job, [&module] { return state_dict(module); }, [] { return Tensors(); },
            std::move(options)) {
    optimizer_ = &optimizer;
  }
  // For an optimizer of your own, whose tensors all exist from the start.
  Checkpoints(Job& job, Source model, Source optimizer, CheckpointOptions options = {});

  // A collective. Restores the newest whole checkpoint and returns its position, or returns step 0.
  // Call it last, since what draws random numbers after it would draw other ones than before.
  Position resume(Line line = Line::current());

  // A collective, between steps. When it returns, the checkpoint is on disk. It refuses parameters
  // that are not finite.
  void save(const Position& position, Line line = Line::current());

  // Parameters and buffers, under the names that Python gives them.
  template <class Module>
  static Tensors state_dict(const Module& module) {
    Tensors tensors;
    const auto add = [&](const auto& items) {
      for (const auto& item : items) {
        if constexpr (requires { item.key(); }) {
          tensors[item.key()] = item.value();
        } else {
          tensors[item.name] = item.value;
        }
      }
    };
    add(module.named_parameters());
    add(module.named_buffers());
    return tensors;
  }

 private:
  [[nodiscard]] std::map<std::string, std::string> settings() const;

  Job& job_;
  Source model_;
  Source optimizer_tensors_;
  torch::optim::Optimizer* optimizer_ = nullptr;
  CheckpointOptions options_;
};

}  // namespace muster

// The public class, with LibTorch's own modules and optimizers, in a job of one rank.
#include "muster/checkpoints.h"

#include <gtest/gtest.h>
#include <torch/nn/module.h>
#include <torch/optim/adagrad.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/rmsprop.h>
#include <torch/optim/sgd.h>

#include <string>

#include "../error_of.h"
#include "in_a_folder.h"
#include "storage/checkpoint_folder.h"

namespace muster::runtime {
namespace {

namespace optim = torch::optim;

struct Net : torch::nn::Module {
  explicit Net(std::int64_t width = 3)
      : weight(register_parameter("weight", torch::randn({width, 2}).t())),
        mean(register_buffer("mean", torch::zeros({width}))) {}

  void train_with(optim::Optimizer& optimizer, int steps) {
    for (int step = 0; step < steps; ++step) {
      const at::Tensor inputs = torch::randn_like(mean);
      mean.lerp_(inputs, 0.5);
      optimizer.zero_grad();
      weight.mul(inputs - mean).sin().sum().backward();
      optimizer.step();
    }
  }

  at::Tensor weight;
  at::Tensor mean;
};

class LibraryCheckpoints : public InAFolder {
 protected:
  template <class Optimizer, class Settings>
  void expect_to_resume_exactly(const Settings& settings) {
    const CheckpointOptions options{.folder = folder_ / typeid(Optimizer).name()};
    Net first;
    Optimizer first_optimizer(first.parameters(), settings);
    first.train_with(first_optimizer, 3);
    Checkpoints(job_, first, first_optimizer, options).save({.step = 3});
    first.train_with(first_optimizer, 3);

    Net second;
    Optimizer second_optimizer(second.parameters(), settings);
    EXPECT_EQ(Checkpoints(job_, second, second_optimizer, options).resume().step, 3);
    second.train_with(second_optimizer, 3);
    EXPECT_TRUE(second.weight.equal(first.weight)) << typeid(Optimizer).name();
  }

  template <class Optimizer = optim::SGD>
  std::string refusal_of(Net& net, bool any_world_size = false) {
    Optimizer optimizer(net.parameters(), 0.1);
    Checkpoints checkpoints(job_, net, optimizer,
                            {.folder = folder_, .any_world_size = any_world_size});
    std::string message = error_of<CheckpointError>([&] { checkpoints.resume(); });
    const std::string path = (folder_ / "step-000000001: ").string();
    if (!message.starts_with(path)) return message;
    return message.substr(path.size(), message.find(';') - path.size());
  }

  void save(Net& net) {
    optim::SGD optimizer(net.parameters(), 0.1);
    Checkpoints(job_, net, optimizer, {.folder = folder_}).save({.step = 1});
  }

  Job job_{{.device = at::kCPU}};
};

TEST_F(LibraryCheckpoints, ResumeStockOptimizersBitForBit) {
  expect_to_resume_exactly<optim::SGD>(optim::SGDOptions(0.1).momentum(0.9));
  expect_to_resume_exactly<optim::Adam>(optim::AdamOptions(0.1).amsgrad(true));
  expect_to_resume_exactly<optim::AdamW>(optim::AdamWOptions(0.1));
  expect_to_resume_exactly<optim::Adagrad>(optim::AdagradOptions(0.1));
  expect_to_resume_exactly<optim::RMSprop>(optim::RMSpropOptions(0.1).centered(true));
}

TEST_F(LibraryCheckpoints, RefuseAnotherModelOrOptimizerAndChangeNothing) {
  Net saved;
  save(saved);
  Net wider(4);
  EXPECT_EQ(refusal_of(wider), "it is of another model: mean is F32 [3] there and F32 [4] here");
  EXPECT_EQ(refusal_of<optim::Adam>(saved),
            "its optimizer class is torch::optim::SGD, but this run's is torch::optim::Adam");
  Net longer;
  longer.register_buffer("seen", torch::zeros({}, at::kLong));
  EXPECT_EQ(refusal_of(longer), "it is of another model: seen is absent there and I64 [] here");
  EXPECT_FALSE(longer.weight.equal(saved.weight));
}

TEST_F(LibraryCheckpoints, RefuseAnotherNumberOfRanksUnlessTold) {
  Net net;
  save(net);
  Manifest manifest = *parse_manifest(CheckpointFolder(folder_).read_newest(std::cerr)->manifest);
  manifest.world_size = 2;
  write("step-000000001/checkpoint.json", write_manifest(manifest));
  EXPECT_EQ(refusal_of(net), "its number of ranks is 2, but this run's is 1");
  EXPECT_EQ(refusal_of(net, true), "(nothing was thrown)");
}

}  // namespace
}  // namespace muster::runtime

// Usage: train [EPOCHS], alone, under `muster run job.yaml`, or under `torchrun --no-python`.
#include <muster/ddp.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adamw.h>

#include <cstdio>

// Standardizes its inputs by running statistics, which it updates in place.
struct Regressor : torch::nn::Module {
  torch::Tensor forward(const torch::Tensor& inputs) {
    if (is_training() && inputs.size(0) > 0) {
      mean.lerp_(inputs.mean(0), 0.05);
      variance.lerp_((inputs - mean).square().mean(0), 0.05);
    }
    return output(hidden((inputs - mean) / variance.sqrt()).relu()).squeeze(1);
  }

  torch::Tensor mean = register_buffer("mean", torch::zeros(8));
  torch::Tensor variance = register_buffer("variance", torch::ones(8));
  torch::nn::Linear hidden = register_module("hidden", torch::nn::Linear(8, 32));
  torch::nn::Linear output = register_module("output", torch::nn::Linear(32, 1));
};

int main(int argc, char** argv) {
  const int epochs = argc > 1 ? std::stoi(argv[1]) : 5;
  muster::Job job;

  // Every rank makes the same data, and the sampler deals it out.
  torch::manual_seed(0);
  const torch::Tensor noise = torch::randn({4096, 8}).to(job.device());
  const torch::Tensor inputs = 100 + 20 * noise, targets = noise.abs().sum(1);
  muster::Sampler sampler(inputs.size(0), /*batch_size=*/32, job.rank(), job.size());

  Regressor model;
  model.to(job.device());
  muster::DataParallel replicas(job, model);
  torch::optim::AdamW optimizer(model.parameters(), 0.01);
  muster::Checkpoints checkpoints(job, model, optimizer);

  for (muster::Position done = checkpoints.resume(); done.epoch < epochs;) {
    sampler.shuffle(/*seed=*/0, done.epoch);
    for (; done.batch < sampler.steps(); ++done.batch) {
      if (job.should_stop()) {
        checkpoints.save(done);
        return 143;  // As if by SIGTERM: the training is not done.
      }
      const auto own = sampler.own_batch(done.batch);
      const torch::Tensor rows = torch::tensor(std::vector<std::int64_t>(own.begin(), own.end()));
      const torch::Tensor loss =
          mse_loss(model.forward(inputs.index({rows})), targets.index({rows}));
      optimizer.zero_grad();
      replicas.backward(loss);
      optimizer.step();
      job.report(++done.step, {{"loss", loss.item<double>()}});
    }
    done = {.step = done.step, .epoch = done.epoch + 1};
    checkpoints.save(done);
  }

  model.eval();
  const auto error = mse_loss(model.forward(inputs), targets).item<double>();
  std::printf("rank %d of %d: error=%.9f\n", job.rank(), job.size(), error);
}

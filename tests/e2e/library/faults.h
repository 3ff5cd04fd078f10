// Jobs in which rank 1 is at fault, and a healthy one. A test finds a line by its closing comment.
#pragma once

#include <torch/nn/module.h>

#include <chrono>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "exchange.h"
#include "muster/data_parallel.h"

namespace scenarios {

inline at::Tensor ones(const muster::Job& job, int count) {
  return at::ones({count}).to(job.device());
}

struct Weights : torch::nn::Module {
  Weights(const muster::Job& job, int count)
      : values(register_parameter("values", ones(job, count))),
        scale(register_parameter("scale", ones(job, 1 << 18))) {}
  [[nodiscard]] at::Tensor loss() const { return values.square().sum() * scale.sum(); }

  at::Tensor values;
  at::Tensor scale;  // It fills a bucket, which a GPU sends during backward.
};

// Trains for ever. Before each step, rank 1 calls `fault` with its number, and leaves on false.
template <class Fault>
void train_with(muster::Job& job, const Fault& fault) {
  Weights model(job, 4);
  muster::DataParallel replicas(job, model);
  for (int step = 1;; ++step) {
    if (job.rank() == 1 && !fault(step)) return;
    model.zero_grad();
    const at::Tensor loss = model.loss();
    replicas.backward(loss);  // backward
    // As in most programs, the host waits for its GPU.
    static_cast<void>(loss.item());
    job.report(step);
  }
}

template <class Fault>
void at_third_step(muster::Job& job, const Fault& fault) {
  train_with(job, [&](int step) {
    if (step == 3) fault();
    return true;
  });
}

inline void other_operation(muster::Job& job) {
  at_third_step(job, [&] { job.barrier(); });  // extra barrier
}

inline void other_size(muster::Job& job) {
  job.all_reduce(ones(job, job.rank() == 1 ? 3 : 4));  // uneven all_reduce
}

inline void other_root(muster::Job& job) {
  job.broadcast(ones(job, 4), job.rank() == 1 ? 1 : 0);  // uneven broadcast
  job.barrier();
}

inline void other_model(muster::Job& job) {
  Weights model(job, job.rank() == 1 ? 6 : 4);
  const muster::DataParallel replicas(job, model);  // uneven model
}

inline void returns_early(muster::Job& job) {
  train_with(job, [](int step) { return step < 3; });
}

inline void throws(muster::Job& job) {
  at_third_step(job, [&] {
    job.mark("reading a shard");  // before the throw
    throw std::runtime_error("bad shard");
  });
}

inline void crashes(muster::Job& job) {
  at_third_step(job, [&] {
    job.mark("decoding");  // before the crash
    std::raise(SIGSEGV);
  });
}

inline void stalls(muster::Job& job) {
  at_third_step(job, [&] {
    job.mark("loading data");  // before the stall
    wait_for_file("go-on");
  });
}

// In a second Job, beside the first, since that has the default time-out.
inline void outlasts_the_timeout(muster::Job& first) {
  first.barrier();
  muster::Job job({.timeout = std::chrono::seconds(8)});
  stalls(job);
}

inline void exits(muster::Job& job) {
  at_third_step(job, [&] {
    job.mark("giving up");  // before the exit
    std::exit(3);
  });
}

inline void endless(muster::Job& job) {
  train_with(job, [](int) { return true; });
}

inline void straggles(muster::Job& job) {
  train_with(job, [&](int) {
    job.mark("augmenting");  // before the delay
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return true;
  });
}

// It lasts for several of the agent's looks, and its ranks differ in the ways that are allowed.
inline void healthy(muster::Job& job) {
  Weights model(job, 4);
  muster::DataParallel replicas(job, model);
  for (int step = 1; step <= 300; ++step) {
    model.zero_grad();
    for (int extra = 0; extra < job.rank(); ++extra) {
      const auto accumulating = replicas.no_sync();
      replicas.backward(model.loss());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    replicas.backward(step % job.size() == job.rank() ? at::Tensor() : model.loss());
    job.report(step, {{"loss", 1.0 / step}});
  }
  const muster::Work last = job.start_all_reduce({ones(job, 4)});
  // The others are gone by the time that rank 0 waits.
  if (job.rank() == 0) wait_for_file("go-on");
  last.wait();
}

}  // namespace scenarios

// Scenarios that call the collectives directly.
#pragma once

#include <ATen/ops/full.h>
#include <ATen/ops/ones.h>

#include <exception>
#include <map>
#include <string>
#include <vector>

#include "exchange.h"
#include "muster/data_parallel.h"

namespace scenarios {

inline muster::Reduction reduction_of(const Plan& call) {
  using enum muster::Reduction;
  static const std::map<std::string, muster::Reduction> named{
      {"sum", Sum}, {"mean", Mean}, {"min", Min}, {"max", Max}, {"product", Product}};
  return named.at(call["reduction"]->toStringRef());
}

// Each operand is a view. Its whole storage goes back, which shows a write outside the view.
inline void planned_collectives(muster::Job& job) {
  Results results;
  std::vector<muster::Work> under_way;
  for (const Plan& call : read_plan(job).items()) {
    const std::string name = call["name"]->toStringRef();
    std::vector<at::Tensor> views;
    for (const Plan& operand : call["operands"].items()) {
      const at::Tensor storage = operand["storage"]->toTensor().to(job.device());
      results.insert(name + "/" + std::to_string(views.size()), storage);
      views.push_back(storage.as_strided(operand["shape"].integers(), operand["strides"].integers(),
                                         operand["offset"]->toInt()));
    }
    const std::string operation = call["operation"]->toStringRef();
    if (operation == "all_reduce") {
      job.all_reduce(views[0], reduction_of(call));
    } else if (operation == "start_all_reduce") {
      under_way.push_back(job.start_all_reduce(views, reduction_of(call)));
    } else if (operation == "broadcast") {
      job.broadcast(views[0], static_cast<int>(call["root"]->toInt()));
    } else {
      results.insert(name + "/gathered", job.all_gather(views[0]));
    }
  }
  for (; !under_way.empty(); under_way.pop_back()) under_way.back().wait();
  for (const auto& result : results) result.setValue(result.value().cpu());
  write_results(job, results);

  for (int root = 0; root < job.size(); ++root) {
    std::string text(static_cast<std::size_t>(job.rank()) * 3, static_cast<char>('a' + job.rank()));
    job.broadcast(text, root);
    say("text of ", root, ": '", text, "'");
  }
}

// The others begin only after rank 0's call has returned, and it waits only after they are done.
// The tensor is larger than any buffer between them.
inline void background(muster::Job& job) {
  const at::Tensor values = at::full({10'000'000}, job.rank() + 1.0);
  if (job.rank() == 0) {
    const muster::Work work = job.start_all_reduce({values});
    create_file("started");
    wait_for_file("finished");
    work.wait();
  } else {
    wait_for_file("started");
    job.all_reduce(values);
    create_file("finished");
  }
  say("from ", values.min().item<int>(), " to ", values.max().item<int>());
}

// The last rank is late, and leaves a file before it comes.
inline void barrier(muster::Job& job) {
  if (job.rank() == job.size() - 1) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    create_file("arrived");
  }
  job.barrier();
  say(std::filesystem::exists("arrived") ? "all had arrived" : "passed too soon");
}

inline void bad_arguments(muster::Job& job) {
  const auto attempt = [](const char* name, const auto& call) {
    try {
      call();
      say(name, ": accepted");
    } catch (const std::exception& error) {
      say(name, ": ", error.what());
    }
  };
  const at::Tensor floats = at::ones({4}), integers = at::ones({4}, at::kLong);
  std::string text;
  attempt("undefined", [&] { job.all_reduce(at::Tensor()); });
  attempt("sparse", [&] { job.all_reduce(floats.to_sparse()); });
  attempt("no memory", [&] { job.all_reduce(floats.to(at::kMeta)); });
  attempt("expanded", [&] { job.broadcast(floats.expand({2, 4})); });
  attempt("mean of integers", [&] { job.all_reduce(integers, muster::Reduction::Mean); });
  attempt("largest complex",
          [&] { job.all_reduce(floats.to(at::kComplexFloat), muster::Reduction::Max); });
  attempt("mixed types", [&] { job.start_all_reduce({floats, integers}).wait(); });
  attempt("root too large", [&] { job.broadcast(floats, job.size()); });
  attempt("negative root", [&] { job.broadcast(text, -1); });
  attempt("undefined gather", [&] { return job.all_gather(at::Tensor()); });
  attempt("nothing to train", [&] { const muster::DataParallel replicas(job, {floats}, nullptr); });
  attempt("wrapped twice", [&] {
    const std::vector<at::Tensor> parameters{at::ones({4}).requires_grad_()};
    const muster::DataParallel first(job, parameters, nullptr), second(job, parameters, nullptr);
  });
  job.all_reduce(floats);
  say("afterwards: ", floats.sum().item<int>());
}

inline void until_told_to_stop(muster::Job& job) {
  int steps = 0;
  while (!job.should_stop()) {
    if (++steps == 1) say("running");
  }
  say("stopped after ", steps, job.was_told_to_stop() ? ", told" : ", not told");
}

inline void until_a_peer_is_lost(muster::Job& job) {
  const at::Tensor values = at::ones({100'000});
  job.all_reduce(values);
  say("running");
  try {
    for (;;) job.all_reduce(values, muster::Reduction::Max);
  } catch (const muster::PeerLost& error) {
    say("lost: ", error.what());
  }
  try {
    job.barrier();
  } catch (const muster::PeerLost& error) {
    say("again: ", error.what());
  }
}

// On a GPU, NCCL has been given the call by the time that the ranks compare it.
inline void last_rank_starts_another(muster::Job& job) {
  const at::Tensor values = at::ones({job.rank() == job.size() - 1 ? 5 : 4}).to(job.device());
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      job.start_all_reduce({values}).wait();
    } catch (const muster::CollectiveMismatch& error) {
      say(error.what());
    }
  }
  say("the device goes on: ", values.cpu().numel());
}

inline void last_rank_differs(muster::Job& job) {
  try {
    job.all_reduce(at::ones({job.rank() == job.size() - 1 ? 5 : 4}));
  } catch (const muster::CollectiveMismatch& error) {
    say(error.what());
  }
}

}  // namespace scenarios

// One rank that serves requests from its input, so that it can take turns with peers/all_reduce.py.
// A request is "OPERATION BYTES REPEATS", and its answer the mean microseconds of one.
#include <ATen/ops/ones.h>

#include <chrono>
#include <cstring>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>

#include "muster/job.h"

namespace {

double microseconds_of(muster::Job& job, int repeats, const std::function<void()>& work) {
  work();
  job.barrier();
  const auto began = std::chrono::steady_clock::now();
  for (int turn = 0; turn < repeats; ++turn) work();
  const std::chrono::duration<double, std::micro> spent = std::chrono::steady_clock::now() - began;
  return spent.count() / repeats;
}

double time_all_reduce(muster::Job& job, const at::Tensor& values, int repeats) {
  job.all_reduce(values);
  if (!values.eq(job.size()).all().item<bool>()) throw std::runtime_error("the sum is wrong");
  // Anything else would overflow.
  values.zero_();
  return microseconds_of(job, repeats, [&] { job.all_reduce(values); });
}

double time_copy(muster::Job& job, const at::Tensor& values, int repeats, bool takes_part) {
  const at::Tensor copy = values.clone();
  return microseconds_of(job, repeats, [&] {
    if (takes_part) std::memcpy(copy.data_ptr(), values.data_ptr(), values.nbytes());
  });
}

}  // namespace

int main() {
  muster::Job job;
  std::cout << "transport=" << job.transport() << '\n' << std::flush;
  std::string operation;
  std::int64_t bytes = 0;
  int repeats = 0;
  while (std::cin >> operation >> bytes >> repeats) {
    const at::Tensor values = at::ones({bytes / 4});
    double spent = 0;
    if (operation == "all_reduce") {
      spent = time_all_reduce(job, values, repeats);
    } else if (operation == "copy_on_all" || operation == "copy_alone") {
      spent = time_copy(job, values, repeats, operation == "copy_on_all" || job.rank() == 0);
    } else {
      throw std::invalid_argument(operation + " is not all_reduce, copy_on_all or copy_alone");
    }
    std::cout << "microseconds=" << std::fixed << spent << '\n' << std::flush;
  }
}

// How a rank and its test talk: through files in the working directory, and lines of output.
#pragma once

#include <torch/csrc/jit/serialization/pickle.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "muster/job.h"

namespace scenarios {

using Results = c10::Dict<std::string, at::Tensor>;

// A part of what the test wrote with torch.save.
class Plan {
 public:
  explicit Plan(c10::IValue value) : value_(std::move(value)) {}

  Plan operator[](const char* key) const { return Plan(value_.toGenericDict().at(key)); }
  const c10::IValue* operator->() const { return &value_; }

  [[nodiscard]] std::vector<Plan> items() const {
    const auto list = value_.toListRef();
    return {list.begin(), list.end()};
  }

  [[nodiscard]] std::vector<std::int64_t> integers() const {
    std::vector<std::int64_t> numbers;
    for (const Plan& item : items()) numbers.push_back(item->toInt());
    return numbers;
  }

 private:
  c10::IValue value_;
};

inline Plan read_plan(const muster::Job& job) {
  const std::string name = "plan-" + std::to_string(job.rank()) + ".pt";
  std::vector<char> bytes(std::filesystem::file_size(name));
  std::ifstream(name, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return Plan(torch::jit::pickle_load(bytes));
}

inline void write_results(const muster::Job& job, const Results& results) {
  const std::vector<char> bytes = torch::jit::pickle_save(results);
  std::ofstream("results-" + std::to_string(job.rank()) + ".pt", std::ios::binary)
      .write(bytes.data(), std::ssize(bytes));
}

template <class... Parts>
void say(const Parts&... parts) {
  (std::cout << ... << parts) << std::endl;
}

inline void create_file(const char* name) { std::ofstream(name).close(); }

inline void wait_for_file(const char* name) {
  while (!std::filesystem::exists(name)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

}  // namespace scenarios

#pragma once

#include <future>
#include <string>
#include <vector>

#include "collectives/rendezvous.h"

namespace muster::runtime {

inline constexpr std::chrono::milliseconds kPatience = std::chrono::seconds(120);

// One letter for each rank, which names its node.
inline const std::vector<std::string> kLayouts{"aa",   "aaa",  "aaaa", "ab",   "abc",
                                               "aabb", "abbb", "abab", "aabcc"};

class MemoryBook : public AddressBook {
 public:
  explicit MemoryBook(int size) : promises_(size + 1) {
    for (auto& promise : promises_) entries_.push_back(promise.get_future().share());
  }
  void publish(int page, const std::string& entry) override { promises_[page].set_value(entry); }
  std::string look_up(int page) override { return std::shared_future(entries_[page]).get(); }

 private:
  std::vector<std::promise<std::string>> promises_;
  std::vector<std::shared_future<std::string>> entries_;
};

struct Ranks {
  std::string layout;
  std::chrono::milliseconds timeout = kPatience;
  std::string address = "127.0.0.1";
  std::vector<int> cpus = {0};

  [[nodiscard]] int size() const { return static_cast<int>(layout.size()); }

  [[nodiscard]] Newcomer newcomer(int rank) const {
    return {rank, size(), {address, address}, {"machine", {layout[rank]}, cpus}, timeout};
  }

  // Runs `body` on a thread for each rank, which hangs up when it returns.
  template <class Body>
  void run(const Body& body) const {
    MemoryBook book(size());
    std::vector<std::future<void>> threads;
    threads.reserve(size());
    for (int rank = 0; rank < size(); ++rank) {
      threads.push_back(std::async(std::launch::async, [&, rank] {
        Communicator communicator = connect_ranks(newcomer(rank), book);
        body(communicator);
      }));
    }
    for (auto& thread : threads) thread.get();
  }
};

template <class T>
Buffer buffer_of(std::vector<T>& values) {
  return Buffer(std::as_writable_bytes(std::span(values)));
}

inline void sum(Communicator& communicator, std::uint64_t number, std::vector<float>& values) {
  communicator.run({.number = number,
                    .bytes = values.size() * sizeof(float),
                    .operation = Operation::AllReduce,
                    .element = Element::Float32},
                   buffer_of(values));
}

}  // namespace muster::runtime

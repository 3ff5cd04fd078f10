#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "muster/reduction.h"

namespace muster::runtime {

enum class Operation : std::uint8_t { Barrier, AllReduce, Broadcast, AllGather };

// Bytes stands for any type that is moved and not reduced.
enum class Element : std::uint8_t {
  Bytes,
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64
};

std::size_t size_of(Element element);
bool is_floating(Element element);
const char* name_of(Operation operation);

// What all ranks must agree on. It travels ahead of the data, as it lies in memory.
struct Call {
  std::uint64_t number = 0;  // From 1.
  std::uint64_t bytes = 0;   // Of all_gather, those of one rank.
  std::int32_t root = 0;
  Operation operation = Operation::Barrier;
  Element element = Element::Bytes;
  Reduction reduction = Reduction::Sum;
  bool on_gpu = false;  // NCCL moves the data, and only the call is compared here.

  bool operator==(const Call&) const = default;
};

// What tells calls of one operation and size apart: "mean of float32". It may be empty.
std::string detail_of(const Call& call);

// `calls` has one for each rank, and they are not all the same. The fewest ranks come first.
std::string describe_mismatch(std::span<const Call> calls);

// "rank 3", "ranks 0-2, 5". They are in order.
std::string name_ranks(std::span<const int> ranks);

}  // namespace muster::runtime

#include "collectives/call.h"

#include <algorithm>
#include <type_traits>
#include <vector>

namespace muster::runtime {
namespace {

static_assert(std::has_unique_object_representations_v<Call>, "it is sent with no padding");

constexpr std::size_t kMostSidesNamed = 3;
constexpr std::size_t kLongestList = 60;

struct ElementFacts {
  const char* name;
  std::size_t size;
};

constexpr ElementFacts kElements[] = {
    {"", 1},      {"bool", 1},    {"uint8", 1},    {"int8", 1},    {"int16", 2},  {"int32", 4},
    {"int64", 8}, {"float16", 2}, {"bfloat16", 2}, {"float32", 4}, {"float64", 8}};
constexpr const char* kOperations[] = {"barrier", "all_reduce", "broadcast", "all_gather"};
constexpr const char* kReductions[] = {"sum", "mean", "min", "max", "product"};

std::string describe(const Call& call) {
  std::string text = name_of(call.operation);
  if (call.operation == Operation::Barrier) return text;
  text += " on " + std::to_string(call.bytes) + (call.bytes == 1 ? " byte" : " bytes");
  if (call.operation == Operation::Broadcast) text += " with root " + std::to_string(call.root);
  const std::string detail = detail_of(call);
  return detail.empty() ? text : text + " (" + detail + ")";
}

}  // namespace

std::size_t size_of(Element element) { return kElements[static_cast<int>(element)].size; }

bool is_floating(Element element) { return element >= Element::Float16; }

const char* name_of(Operation operation) { return kOperations[static_cast<int>(operation)]; }

std::string detail_of(const Call& call) {
  std::string text = kElements[static_cast<int>(call.element)].name;
  if (call.operation == Operation::AllReduce) {
    text.insert(0, std::string(kReductions[static_cast<int>(call.reduction)]) + " of ");
  }
  if (call.on_gpu) text += text.empty() ? "on a GPU" : " on a GPU";
  return text;
}

std::string name_ranks(std::span<const int> ranks) {
  std::string list;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (first > 0) list += ", ";
    if (list.size() > kLongestList) {
      list += "...";
      break;
    }
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    list += std::to_string(ranks[first]);
    if (last > first) list += "-" + std::to_string(ranks[last]);
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + list;
}

std::string describe_mismatch(std::span<const Call> calls) {
  struct Side {
    Call call;
    std::vector<int> ranks;
  };
  std::vector<Side> sides;
  for (int rank = 0; rank < std::ssize(calls); ++rank) {
    const auto side = std::ranges::find(sides, calls[rank], &Side::call);
    (side != sides.end() ? *side : sides.emplace_back(Side{calls[rank], {}})).ranks.push_back(rank);
  }
  std::ranges::stable_sort(sides, {}, [](const Side& side) { return side.ranks.size(); });
  // The largest shows what is normal.
  if (sides.size() > kMostSidesNamed) {
    sides.erase(sides.begin() + kMostSidesNamed - 1, sides.end() - 1);
  }

  std::string text;
  for (const Side& side : sides) {
    if (!text.empty()) text += &side == &sides[1] ? " while " : " and ";
    text += name_ranks(side.ranks) + " called " + describe(side.call);
  }
  return text + ", as collective " + std::to_string(calls.front().number);
}

}  // namespace muster::runtime

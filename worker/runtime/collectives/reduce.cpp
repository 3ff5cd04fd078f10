#include "collectives/reduce.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "collectives/half.h"

namespace muster::runtime {
namespace {

// Partial results stay in the first-level cache.
constexpr std::size_t kBlock = 512;

struct Task {
  std::span<const std::byte* const> sources;
  std::size_t bytes;
  std::byte* target;
  std::byte* copy;
  double scale;
};

template <class T>
struct Plain {
  using Stored = T;
  static T load(T value) { return value; }
  static T store(T value) { return value; }
};

template <auto Load, auto Store>
struct Half {
  using Stored = std::uint16_t;
  static float load(Stored value) { return Load(value); }
  static Stored store(float value) { return Store(value); }
};

// Integers wrap round, as PyTorch's do, and a NaN wins every comparison.
template <Reduction How, class T>
T combine(T a, T b) {
  using Wide = std::conditional_t<std::is_integral_v<T>,
                                  std::conditional_t<sizeof(T) == 8, std::uint64_t, unsigned>, T>;
  if constexpr (How == Reduction::Sum) return static_cast<T>(Wide(a) + Wide(b));
  if constexpr (How == Reduction::Product) return static_cast<T>(Wide(a) * Wide(b));
  bool takes_b = How == Reduction::Min ? b < a : b > a;
  if constexpr (std::is_floating_point_v<T>) takes_b |= __builtin_isnan(b);
  return takes_b ? b : a;
}

template <class Format, Reduction How>
[[gnu::always_inline]] inline void fold(const Task& task) {
  using Stored = typename Format::Stored;
  using Value = decltype(Format::load({}));
  const std::size_t total = task.bytes / sizeof(Stored);
  const auto scale = static_cast<Value>(task.scale);
  alignas(64) Value partial[kBlock];
  for (std::size_t start = 0; start < total; start += kBlock) {
    const std::size_t count = std::min(kBlock, total - start);
    const auto block_of = [&](std::size_t source) {
      return reinterpret_cast<const Stored*>(task.sources[source]) + start;
    };
    const Stored* first = block_of(0);
    if (task.sources.size() == 1) {
      for (std::size_t i = 0; i < count; ++i) partial[i] = Format::load(first[i]);
    } else {
      const Stored* second = block_of(1);
      for (std::size_t i = 0; i < count; ++i) {
        partial[i] = combine<How>(Format::load(first[i]), Format::load(second[i]));
      }
    }
    for (std::size_t source = 2; source < task.sources.size(); ++source) {
      const Stored* next = block_of(source);
      for (std::size_t i = 0; i < count; ++i) {
        partial[i] = combine<How>(partial[i], Format::load(next[i]));
      }
    }
    for (std::byte* destination : {task.target, task.copy}) {
      if (destination == nullptr) continue;
      Stored* out = reinterpret_cast<Stored*>(destination) + start;
      for (std::size_t i = 0; i < count; ++i) {
        if constexpr (std::is_integral_v<Value>) {
          out[i] = partial[i];
        } else {
          out[i] = Format::store(partial[i] * scale);
        }
      }
    }
  }
}

// Not target_clones, whose resolver runs before ThreadSanitizer is ready.
#ifdef __x86_64__
template <class Format, Reduction How>
[[gnu::target("avx2")]] void fold_avx2(const Task& task) {
  fold<Format, How>(task);
}

template <class Format, Reduction How>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void fold_avx512(const Task& task) {
  fold<Format, How>(task);
}
#endif

template <class Format, Reduction How>
void fold_with([[maybe_unused]] Vectors vectors, const Task& task) {
#ifdef __x86_64__
  if (vectors == Vectors::Avx512) return fold_avx512<Format, How>(task);
  if (vectors == Vectors::Avx2) return fold_avx2<Format, How>(task);
#endif
  fold<Format, How>(task);
}

template <class Format>
void fold_as(Reduction reduction, Vectors vectors, const Task& task) {
  switch (reduction) {
    case Reduction::Sum:
    case Reduction::Mean: return fold_with<Format, Reduction::Sum>(vectors, task);
    case Reduction::Min: return fold_with<Format, Reduction::Min>(vectors, task);
    case Reduction::Max: return fold_with<Format, Reduction::Max>(vectors, task);
    case Reduction::Product: return fold_with<Format, Reduction::Product>(vectors, task);
  }
}

}  // namespace

Vectors widest_vectors() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return Vectors::Avx512;
  }
  if (__builtin_cpu_supports("avx2")) return Vectors::Avx2;
#endif
  return Vectors::Baseline;
}

void Reducer::operator()(std::span<const std::byte* const> sources, std::size_t bytes,
                         std::byte* target, std::byte* copy) const {
  const Task task{sources, bytes, target, copy, reduction == Reduction::Mean ? scale : 1};
  const bool is_any = reduction == Reduction::Sum || reduction == Reduction::Max;
  switch (element) {
    case Element::Bool:
      return fold_as<Plain<std::uint8_t>>(is_any ? Reduction::Max : Reduction::Min, vectors, task);
    case Element::Bytes:
    case Element::UInt8: return fold_as<Plain<std::uint8_t>>(reduction, vectors, task);
    case Element::Int8: return fold_as<Plain<std::int8_t>>(reduction, vectors, task);
    case Element::Int16: return fold_as<Plain<std::int16_t>>(reduction, vectors, task);
    case Element::Int32: return fold_as<Plain<std::int32_t>>(reduction, vectors, task);
    case Element::Int64: return fold_as<Plain<std::int64_t>>(reduction, vectors, task);
    case Element::Float16: return fold_as<Half<from_float16, to_float16>>(reduction, vectors, task);
    case Element::BFloat16:
      return fold_as<Half<from_bfloat16, to_bfloat16>>(reduction, vectors, task);
    case Element::Float32: return fold_as<Plain<float>>(reduction, vectors, task);
    case Element::Float64: return fold_as<Plain<double>>(reduction, vectors, task);
  }
}

}  // namespace muster::runtime

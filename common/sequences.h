#pragma once

#include <cstddef>
#include <iterator>
#include <numeric>
#include <vector>

namespace muster {

template <class T>
void append(std::vector<T>& items, std::vector<T> more) {
  items.insert(items.end(), std::make_move_iterator(more.begin()),
               std::make_move_iterator(more.end()));
}

template <class T>
void keep_first(std::vector<T>& items, std::size_t count) {
  if (items.size() > count)
    items.erase(items.begin() + static_cast<std::ptrdiff_t>(count), items.end());
}

template <class T>
void keep_last(std::vector<T>& items, std::size_t count) {
  if (items.size() > count)
    items.erase(items.begin(), items.end() - static_cast<std::ptrdiff_t>(count));
}

inline std::vector<int> consecutive(int first, int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace muster

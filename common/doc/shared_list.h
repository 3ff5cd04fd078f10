#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "common/doc/reflect.h"

namespace muster {

// A list whose copies hold its items once between them, until one is edited. Copies that threads
// share may only be read.
template <class T>
class SharedList {
 public:
  SharedList() = default;
  SharedList(std::vector<T> items) : items_(std::make_shared<std::vector<T>>(std::move(items))) {}
  SharedList(std::initializer_list<T> items) : SharedList(std::vector<T>(items)) {}

  [[nodiscard]] const std::vector<T>& items() const {
    static const std::vector<T> none;
    return items_ ? *items_ : none;
  }
  [[nodiscard]] auto begin() const { return items().begin(); }
  [[nodiscard]] auto end() const { return items().end(); }
  [[nodiscard]] bool empty() const { return items().empty(); }
  [[nodiscard]] std::size_t size() const { return items().size(); }
  [[nodiscard]] const T& front() const { return items().front(); }
  [[nodiscard]] const T& back() const { return items().back(); }

  // The result is its own until it is next copied.
  std::vector<T>& edit() {
    if (items_.use_count() != 1) items_ = std::make_shared<std::vector<T>>(items());
    return *items_;
  }

  bool operator==(const SharedList& other) const {
    return items_ == other.items_ || items() == other.items();
  }

 private:
  std::shared_ptr<std::vector<T>> items_;
};

template <class T>
struct Describe<SharedList<T>> {
  static Type type() {
    return {.shape = Type::Shape::List,
            .element = &type_of<T>(),
            .add = [](void* into, const std::string&) -> void* {
              return &static_cast<SharedList<T>*>(into)->edit().emplace_back();
            },
            .each =
                [](const void* from, const Type::Visit& visit) {
                  for (const T& item : *static_cast<const SharedList<T>*>(from)) visit({}, &item);
                }};
  }
};

}  // namespace muster

#pragma once

#include <memory>

#include "common/doc/reflect.h"

namespace muster {

// An optional that takes only a pointer's room while it is absent.
template <class T>
class Boxed {
 public:
  Boxed() = default;
  Boxed(T value) : value_(std::make_unique<T>(std::move(value))) {}
  Boxed(const Boxed& other) : value_(other ? std::make_unique<T>(*other) : nullptr) {}
  Boxed(Boxed&&) noexcept = default;
  Boxed& operator=(Boxed other) noexcept {
    value_.swap(other.value_);
    return *this;
  }

  [[nodiscard]] bool has_value() const { return value_ != nullptr; }
  explicit operator bool() const { return has_value(); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return value_.get(); }
  const T* operator->() const { return value_.get(); }
  T& emplace() { return *(value_ = std::make_unique<T>()); }

 private:
  std::unique_ptr<T> value_;
};

template <class T>
struct Describe<Boxed<T>> {
  static Type type() {
    return {.shape = Type::Shape::Optional,
            .element = &type_of<T>(),
            .add = [](void* into, const std::string&) -> void* {
              return &static_cast<Boxed<T>*>(into)->emplace();
            },
            .each =
                [](const void* from, const Type::Visit& visit) {
                  if (const auto& held = *static_cast<const Boxed<T>*>(from)) visit({}, &*held);
                }};
  }
};

}  // namespace muster

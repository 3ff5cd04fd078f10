#pragma once

#include <ATen/autocast_mode.h>

#include "train/options.h"

namespace muster::runtime {

// As Python's torch.autocast, for as long as it lives. It does not nest.
class Autocast {
 public:
  Autocast(Precision precision, at::DeviceType device)
      : device_(device), is_on_(precision == Precision::Bf16) {
    if (!is_on_) return;
    at::autocast::set_autocast_dtype(device_, at::kBFloat16);
    at::autocast::set_autocast_enabled(device_, true);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() {
    if (!is_on_) return;
    at::autocast::set_autocast_enabled(device_, false);
    // It holds casts of weights that the next step changes.
    at::autocast::clear_cache();
  }

 private:
  at::DeviceType device_;
  bool is_on_;
};

}  // namespace muster::runtime

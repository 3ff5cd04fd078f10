#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "storage/scalar_types.h"
#include "train/dataset.h"
#include "train/fit.h"

namespace muster::runtime {

struct Batch {
  at::Tensor inputs;
  at::Tensor targets;
};

// Brings a split's samples to the device. For a GPU they go through pinned memory and a stream of
// their own, so that the next batch travels while the last one is worked on.
class Feeder {
 public:
  using Samples = std::span<const std::size_t>;

  Feeder(const Split& split, std::optional<Standardizer> standardizer, at::Device device)
      : split_(split), standardizer_(standardizer), device_(device), arrived_(device.type()) {
    if (device.is_cpu()) return;
    copies_ = c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, false);
  }

  // Says what will be taken next.
  void prefetch(Samples samples) {
    if (copies_) fetch(samples);
  }

  // The inputs are float32 or int64, and the targets as they are stored.
  Batch take(Samples samples) {
    if (!fetched_.inputs.defined() || !std::ranges::equal(samples, fetched_samples_))
      fetch(samples);
    Batch batch = std::exchange(fetched_, {});
    if (copies_) hand_to_current_stream(batch);
    if (standardizer_) {
      batch.inputs = batch.inputs.to(at::kFloat);
      batch.inputs.sub_(standardizer_->mean).mul_(standardizer_->inverse_deviation);
    } else {
      batch.inputs = batch.inputs.to(is_floating(split_.inputs.dtype) ? at::kFloat : at::kLong);
    }
    return batch;
  }

 private:
  void fetch(Samples samples) {
    const c10::OptionalStreamGuard on_copy_stream(copies_);
    fetched_ = {send(split_.inputs, samples), send(split_.targets, samples)};
    fetched_samples_.assign(samples.begin(), samples.end());
    if (copies_) arrived_.record(*copies_);
  }

  // LibTorch reuses pinned memory only once the copies from it have ended.
  [[nodiscard]] at::Tensor send(const Column& column, Samples samples) const {
    Shape shape = column.row_shape;
    shape.insert(shape.begin(), std::ssize(samples));
    const at::Tensor rows = at::empty(
        shape, at::TensorOptions(scalar_type_of(column.dtype)).pinned_memory(copies_.has_value()));
    column.gather(samples, rows.data_ptr());
    return rows.to(device_, rows.scalar_type(), /*non_blocking=*/true);
  }

  void hand_to_current_stream(const Batch& batch) const {
    const c10::impl::VirtualGuardImpl backend(device_.type());
    const c10::Stream current = backend.getStream(device_);
    arrived_.block(current);
    // Or the allocator would give their memory to the next copy while this stream still reads it.
    for (const at::Tensor* tensor : {&batch.inputs, &batch.targets}) {
      backend.recordDataPtrOnStream(tensor->storage().data_ptr(), current);
    }
  }

  const Split& split_;
  std::optional<Standardizer> standardizer_;
  at::Device device_;
  std::optional<c10::Stream> copies_;
  c10::Event arrived_;
  Batch fetched_;
  std::vector<std::size_t> fetched_samples_;
};

}  // namespace muster::runtime

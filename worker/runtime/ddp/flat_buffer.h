#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "collectives/buffer.h"
#include "collectives/call.h"

namespace muster::runtime {

// Fills in the call's element type and size. Throws std::invalid_argument.
void describe_tensors(const std::vector<at::Tensor>& tensors, int ranks, Call& call);

// Tensors in the form that a transport needs, with copies only where they must be made.
class FlatBuffer {
 public:
  enum class Form { HostMemory, OneGpuTensor };

  FlatBuffer(const std::vector<at::Tensor>& tensors, Form form);

  [[nodiscard]] const Buffer& buffer() const { return buffer_; }
  [[nodiscard]] const at::Tensor& flat() const { return flat_; }

  // Copies the results back, once.
  void deliver();

 private:
  void lay_out(at::TensorOptions options);

  std::vector<at::Tensor> in_place_;  // Held, so that a call in the background outlives its caller.
  std::vector<at::Tensor> originals_, stand_ins_;
  at::Tensor flat_;
  Buffer buffer_;
};

}  // namespace muster::runtime

#include "ddp/flat_buffer.h"

#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/empty.h>

#include <stdexcept>
#include <string>

namespace muster::runtime {
namespace {

Element element_of(at::ScalarType type) {
  switch (type) {
    case at::kBool: return Element::Bool;
    case at::kByte: return Element::UInt8;
    case at::kChar: return Element::Int8;
    case at::kShort: return Element::Int16;
    case at::kInt: return Element::Int32;
    case at::kLong: return Element::Int64;
    case at::kHalf: return Element::Float16;
    case at::kBFloat16: return Element::BFloat16;
    case at::kFloat: return Element::Float32;
    case at::kDouble: return Element::Float64;
    default: return Element::Bytes;
  }
}

std::span<std::byte> bytes_of(const at::Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()};
}

}  // namespace

void describe_tensors(const std::vector<at::Tensor>& tensors, int ranks, Call& call) {
  const auto refuse = [&](const std::string& cause) {
    throw std::invalid_argument(std::string(name_of(call.operation)) + " was given " + cause);
  };
  for (const at::Tensor& tensor : tensors) {
    if (!tensor.defined()) refuse("an undefined tensor; pass one that has a value");
    if (tensor.layout() != at::kStrided) refuse("a sparse tensor; call to_dense() on it");
    if (!tensor.is_cpu() && !tensor.is_cuda()) {
      refuse("a tensor on " + tensor.device().str() + "; move it to the CPU or the job's GPU");
    }
    if (tensor.dtype() != tensors[0].dtype() || tensor.device() != tensors[0].device()) {
      refuse("tensors of several types or devices; make one call for each");
    }
    for (std::int64_t dimension = 0; dimension < tensor.dim(); ++dimension) {
      if (tensor.stride(dimension) == 0 && tensor.size(dimension) > 1 && tensor.numel() > 0) {
        refuse("an expanded tensor, whose elements share memory; call contiguous() on it");
      }
    }
    call.bytes += tensor.nbytes();
  }
  if (call.operation == Operation::AllGather) call.bytes /= ranks;
  if (call.root < 0 || call.root >= ranks) {
    refuse("root " + std::to_string(call.root) + "; name a rank from 0 to " +
           std::to_string(ranks - 1));
  }
  if (tensors.empty()) return;

  const at::ScalarType type = tensors[0].scalar_type();
  call.element = element_of(type);
  if (call.operation != Operation::AllReduce) return;
  if (call.element == Element::Bytes) {
    refuse(std::string("a tensor of ") + c10::toString(type) +
           ", which it cannot reduce; convert it, or use view_as_real");
  }
  if (call.reduction == Reduction::Mean && !is_floating(call.element)) {
    refuse(std::string("a tensor of ") + c10::toString(type) +
           " for a mean; convert it to floating point, or take the sum");
  }
}

FlatBuffer::FlatBuffer(const std::vector<at::Tensor>& tensors, Form form) {
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    if (tensor.is_cpu() && tensor.is_contiguous()) {
      in_place_.push_back(tensor);
      buffer_.add(bytes_of(tensor));
      continue;
    }
    // Copies go through an alias that autograd does not know, as it knows nothing of the rest.
    originals_.push_back(tensor.variable_data());
    if (tensor.is_cpu())
      buffer_.add(bytes_of(stand_ins_.emplace_back(originals_.back().contiguous())));
  }
  if (originals_.empty() || originals_[0].is_cpu()) return;

  const at::Tensor first = originals_[0];
  if (form == Form::HostMemory) {
    lay_out(first.options().device(at::kCPU).pinned_memory(true));
    // They are on one stream, so when the last has arrived, all have.
    for (std::size_t index = 0; index < originals_.size(); ++index) {
      stand_ins_[index].copy_(originals_[index], /*non_blocking=*/index + 1 < originals_.size());
    }
    buffer_.add(bytes_of(flat_));
  } else if (originals_.size() == 1 && first.is_contiguous()) {
    flat_ = first.as_strided({first.numel()}, {1});
    originals_.clear();
  } else {
    lay_out(first.options());
    at::_foreach_copy_(stand_ins_, originals_);
  }
}

void FlatBuffer::lay_out(at::TensorOptions options) {
  std::int64_t elements = 0;
  for (const at::Tensor& original : originals_) elements += original.numel();
  flat_ = at::empty({elements}, options);
  std::int64_t start = 0;
  for (const at::Tensor& original : originals_) {
    stand_ins_.push_back(flat_.narrow(0, start, original.numel()).view(original.sizes()));
    start += original.numel();
  }
}

void FlatBuffer::deliver() {
  if (!originals_.empty()) at::_foreach_copy_(originals_, stand_ins_, /*non_blocking=*/true);
  originals_.clear();
}

}  // namespace muster::runtime

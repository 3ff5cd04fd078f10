#include "ddp/replica.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace muster {
namespace runtime {
namespace {

namespace autograd = torch::autograd;

// Small, so that something is on its way early.
constexpr std::size_t kFirstBucketBytes = 1 << 20;
constexpr std::size_t kShapesShown = 64;
constexpr auto kWhenAwaited = CallQueue::Start::WhenAwaited;

struct GradientHook : autograd::PostAccumulateGradHook {
  GradientHook(Replica& replica, std::size_t parameter) : replica(replica), parameter(parameter) {}
  void operator()(const at::Tensor& /*tensor*/) override { replica.on_gradient(parameter); }

  Replica& replica;
  std::size_t parameter;
};

bool are_alike(const at::Tensor& a, const at::Tensor& b) {
  return a.dtype() == b.dtype() && a.device() == b.device();
}

// Tied weights are listed once for each of their names.
std::vector<at::Tensor> distinct(const std::vector<at::Tensor>& tensors) {
  std::vector<at::Tensor> kept;
  std::set<const void*> seen;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.defined() && seen.insert(tensor.unsafeGetTensorImpl()).second)
      kept.push_back(tensor);
  }
  return kept;
}

ModelEntry describe_model(const std::vector<at::Tensor>& tensors, Line line) {
  ModelEntry model{.tensors = std::ssize(tensors), .place = line};
  std::uint64_t digest = 0xcbf29ce484222325;  // FNV-1a, which is the same in every build.
  for (const at::Tensor& tensor : tensors) {
    std::ostringstream shape;
    shape << tensor.sizes() << " of " << tensor.scalar_type();
    if (!tensor.is_contiguous()) shape << " with strides " << tensor.strides();
    for (const char letter : shape.str() + (tensor.requires_grad() ? ";" : " frozen;")) {
      digest = (digest ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
    }
    model.elements += tensor.numel();
    if (model.shapes.size() < kShapesShown) model.shapes.push_back(shape.str());
  }
  model.digest = std::to_string(digest >> 1);
  return model;
}

// The gradient as memory that can be reduced where it lies, in the same order on all ranks.
at::Tensor sendable_gradient(const at::Tensor& parameter) {
  at::Tensor& gradient = parameter.mutable_grad();
  if (!gradient.defined()) gradient = at::zeros_like(parameter.variable_data());
  if (gradient.layout() != at::kStrided) {
    throw std::invalid_argument("DataParallel cannot average a sparse gradient; turn `sparse` off");
  }
  // Autograd may hand over memory that another gradient, or the rest of backward, still uses.
  const bool is_dense = parameter.is_non_overlapping_and_dense();
  if (gradient.storage().use_count() > 1 || !gradient.is_non_overlapping_and_dense() ||
      (is_dense && gradient.strides() != parameter.strides() &&
       !(gradient.is_contiguous() && parameter.is_contiguous()))) {
    gradient = at::zeros_like(parameter.variable_data()).copy_(gradient.variable_data());
  }
  if (gradient.is_contiguous() || !is_dense) return gradient;
  return gradient.variable_data().as_strided({gradient.numel()}, {1});
}

}  // namespace

Replica::Replica(JobState& job, const std::vector<at::Tensor>& parameters,
                 DataParallel::Buffers buffers, const DataParallelOptions& options, Line line)
    : job_(job) {
  std::vector<at::Tensor> tensors = distinct(parameters);
  std::copy_if(tensors.rbegin(), tensors.rend(), std::back_inserter(parameters_),
               [](const at::Tensor& tensor) { return tensor.requires_grad(); });
  if (parameters_.empty()) {
    throw std::invalid_argument(
        "DataParallel was given no parameter that needs a gradient; register the model's "
        "parameters, and wrap only a model that trains");
  }
  for (const at::Tensor& parameter : parameters_) {
    if (!parameter.is_leaf() || autograd::impl::post_acc_grad_hooks(parameter)) {
      throw std::invalid_argument(
          "DataParallel was given a parameter that is computed from others, or is in another "
          "DataParallel; move a model with its to(), and wrap it once");
    }
  }
  if (options.broadcast_buffers && buffers) {
    buffers_ = std::move(buffers);
    for (const at::Tensor& buffer : distinct(buffers_())) tensors.push_back(buffer);
  }
  check_same_model(tensors, line);
  broadcast(tensors, line);
  job_.reporter.model_is_built();

  fill_buckets(options.bucket_bytes);
  is_ready_.resize(parameters_.size());
  all_used_ = at::ones({std::ssize(parameters_)}, parameters_.back().options());
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    autograd::impl::set_post_acc_grad_hooks(parameters_[index],
                                            std::make_unique<GradientHook>(*this, index));
  }
}

Replica::~Replica() {
  for (const at::Tensor& parameter : parameters_) {
    autograd::impl::set_post_acc_grad_hooks(parameter, nullptr);
  }
}

void Replica::check_same_model(const std::vector<at::Tensor>& tensors, Line line) {
  struct Summary {
    std::int64_t digest, tensors, elements;
  };
  const ModelEntry model = describe_model(tensors, line);
  job_.reporter.wrap_model(model);
  std::vector<Summary> all(job_.placement.world_size);
  all[job_.placement.rank] = {std::stoll(model.digest), model.tensors, model.elements};
  const at::Tensor table = at::from_blob(all.data(), {std::ssize(all), 3}, at::kLong);
  job_.exchange->start({.operation = Operation::AllGather}, {table}, kWhenAwaited, line).wait(line);

  const auto odd =
      std::ranges::find_if(all, [&](const Summary& it) { return it.digest != all[0].digest; });
  if (odd == all.end()) return;
  const auto size_of = [](const Summary& it) {
    return std::to_string(it.elements) + " values in " + std::to_string(it.tensors) +
           (it.tensors == 1 ? " tensor" : " tensors");
  };
  // The agent knows this error by PyTorch's words for it.
  const std::string message = "DDP expects same model across all ranks, but that of rank " +
                              std::to_string(odd - all.begin()) + " (" + size_of(*odd) +
                              ") is not rank 0's (" + size_of(all[0]) +
                              "); give them the same shapes, types and frozen parts";
  job_.reporter.raise("std::invalid_argument: " + message);
  throw std::invalid_argument(message);
}

void Replica::fill_buckets(std::size_t bucket_bytes) {
  std::size_t room = 0;
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    const at::Tensor& parameter = parameters_[index];
    if (room == 0 || !are_alike(parameter, parameters_[index - 1])) {
      room = buckets_.empty() ? std::min(bucket_bytes, kFirstBucketBytes) : bucket_bytes;
      buckets_.push_back({index, index});
    }
    room -= std::min(room, parameter.nbytes());
    ++buckets_.back().end;
    bucket_of_.push_back(buckets_.size() - 1);
  }
}

void Replica::broadcast(const std::vector<at::Tensor>& tensors, Line line) {
  std::vector<std::vector<at::Tensor>> groups;
  for (const at::Tensor& tensor : tensors) {
    const auto group =
        std::ranges::find_if(groups, [&](const auto& it) { return are_alike(it[0], tensor); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(tensor);
  }
  for (const auto& group : groups) {
    job_.exchange->start({.operation = Operation::Broadcast}, group, kWhenAwaited, line).wait(line);
  }
}

void Replica::backward(const at::Tensor& loss, Line line) {
  job_.reporter.begin_backward(line);
  is_explicit_ = true;
  try {
    if (loss.defined() && loss.requires_grad()) loss.backward();
  } catch (...) {
    forget_pass();
    job_.reporter.end_backward(false);
    throw;
  }
  if (pauses_ == 0) return finish_pass();
  is_explicit_ = false;
  job_.reporter.end_backward(false);
}

void Replica::on_gradient(std::size_t parameter) {
  if (pauses_ > 0) return;
  const std::lock_guard lock(mutex_);
  if (!std::exchange(has_begun_, true) && !is_explicit_) {
    job_.reporter.begin_backward({});
    autograd::Engine::get_default_engine().queue_callback(
        [self = shared_from_this()] { self->finish_pass(); });
  }
  if (is_ready_[parameter]) {
    throw std::logic_error(
        "DataParallel got two gradients for one parameter in one backward pass; run inner passes "
        "under no_sync(), and use DataParallel::backward if one may throw");
  }
  is_ready_[parameter] = true;
  ++buckets_[bucket_of_[parameter]].ready;

  // Without a network or a spare core, work in the background would only interrupt backward.
  const bool overlaps =
      job_.exchange->communicator().gains_from_overlap() || parameters_[parameter].is_cuda();
  if (!overlaps) return;
  // In one order on all ranks. The last goes when the pass is over.
  while (sent_.size() + 1 < buckets_.size()) {
    const Bucket& next = buckets_[sent_.size()];
    if (next.ready < next.end - next.first) break;
    send_next_bucket(CallQueue::Start::Now);
  }
}

void Replica::send_next_bucket(CallQueue::Start when, const at::Tensor& extra) {
  const Bucket& bucket = buckets_[sent_.size()];
  std::vector<at::Tensor> gradients;
  gradients.reserve(bucket.end - bucket.first + 1);
  for (std::size_t index = bucket.first; index < bucket.end; ++index) {
    gradients.push_back(sendable_gradient(parameters_[index]));
  }
  if (extra.defined()) gradients.push_back(extra);
  sent_.push_back(job_.exchange->start(
      {.operation = Operation::AllReduce, .reduction = Reduction::Mean}, gradients, when, {}));
}

void Replica::finish_pass() {
  struct Cleanup {
    ~Cleanup() {
      replica.forget_pass();
      replica.job_.reporter.end_backward(true);
    }
    Replica& replica;
  } const cleanup{*this};

  // As in one process, a parameter that no rank has used gets no gradient, and so no weight decay.
  std::vector<std::int64_t> unused;
  const at::Tensor used = all_used_.clone();
  for (std::int64_t index = 0; index < std::ssize(parameters_); ++index) {
    if (parameters_[index].grad().defined()) continue;
    unused.push_back(index);
    used.select(0, index).zero_();
  }
  while (sent_.size() + 1 < buckets_.size()) send_next_bucket(kWhenAwaited);
  send_next_bucket(kWhenAwaited, used);
  for (const Work& work : sent_) work.wait({});

  if (!unused.empty()) {
    const at::Tensor by_any = used.ne(0).cpu();
    for (const std::int64_t index : unused) {
      if (!by_any.const_data_ptr<bool>()[index]) parameters_[index].mutable_grad().reset();
    }
  }
  if (buffers_) broadcast(distinct(buffers_()), {});
}

void Replica::forget_pass() {
  is_explicit_ = has_begun_ = false;
  is_ready_.assign(parameters_.size(), false);
  for (Bucket& bucket : buckets_) bucket.ready = 0;
  sent_.clear();
}

}  // namespace runtime

DataParallel::DataParallel(Job& job, const std::vector<at::Tensor>& parameters, Buffers buffers,
                           const DataParallelOptions& options, Line line)
    : replica_(std::make_shared<runtime::Replica>(*job.state_, parameters, std::move(buffers),
                                                  options, line)) {}

DataParallel::~DataParallel() = default;

void DataParallel::backward(const at::Tensor& loss, Line line) { replica_->backward(loss, line); }

DataParallel::NoSync::NoSync(DataParallel& owner) : replica_(*owner.replica_) { replica_.pause(); }

DataParallel::NoSync::~NoSync() { replica_.resume(); }

}  // namespace muster

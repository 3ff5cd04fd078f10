#include "muster/checkpoints.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <c10/util/Type.h>
#include <torch/optim/optimizer.h>
#include <torch/serialize/archive.h>

#include <algorithm>
#include <iostream>
#include <mutex>
#include <sstream>
#include <typeinfo>

#include "storage/checkpoint_folder.h"
#include "storage/scalar_types.h"

namespace muster {
namespace {

namespace fs = std::filesystem;
using namespace muster::runtime;
using Tensors = Checkpoints::Tensors;

// Names in the state file.
constexpr const char* kOptimizerPrefix = "optimizer.";
constexpr const char* kOptimizerArchive = "optimizer_archive";
constexpr const char* kGeneratorPrefix = "rng.";

constexpr const char* kUseAnotherFolder = ", or use another checkpoint folder";

// Only rank 0 runs `action`, but all wait for it and throw if it fails.
void on_rank_0(Job& job, Line line, const std::function<void()>& action) {
  std::string failure;
  try {
    if (job.rank() == 0) action();
  } catch (const c10::Error& error) {
    failure = error.what_without_backtrace();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  job.broadcast(failure, 0, line);
  if (!failure.empty()) throw CheckpointError(failure);
}

Dtype storable_type(const std::string& name, const at::Tensor& tensor) {
  if (const auto dtype = dtype_of(tensor.scalar_type())) return *dtype;
  throw CheckpointError(name + " is a tensor of " + c10::toString(tensor.scalar_type()) +
                        ", which safetensors cannot hold; give it another type");
}

// Makes the tensors dense and brings them to the CPU. The arrays borrow from them.
Arrays arrays_of(Tensors& tensors) {
  Arrays arrays;
  for (auto& [name, tensor] : tensors) {
    tensor = tensor.detach().cpu().contiguous();
    arrays[name] = {.dtype = storable_type(name, tensor),
                    .shape = tensor.sizes().vec(),
                    .bytes = {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()}};
  }
  return arrays;
}

at::Tensor tensor_of(const Array& array) {
  at::Tensor tensor = at::empty(array.shape, scalar_type_of(array.dtype));
  std::ranges::copy(array.bytes, static_cast<char*>(tensor.data_ptr()));
  return tensor;
}

// A buffer may be infinite by design, as a mask is.
void refuse_diverged(const Tensors& model, std::int64_t step) {
  for (const auto& [name, tensor] : model) {
    if (!tensor.is_floating_point() || tensor.element_size() == 1) continue;
    const at::Tensor values = tensor.detach();
    const at::Tensor bad =
        tensor.requires_grad() ? values.isfinite().logical_not() : values.isnan();
    if (!bad.any().item<bool>()) continue;
    throw CheckpointError(name + " is not finite after step " + std::to_string(step) +
                          ", so no checkpoint is written; try a lower learning rate");
  }
}

// A buffer that forward replaces takes the type that autocast computed it in.
void adopt_buffer_types(const Arrays& saved, const Tensors& live) {
  for (const auto& [name, tensor] : live) {
    if (!saved.contains(name) || tensor.requires_grad() || !tensor.is_floating_point()) continue;
    const at::ScalarType type = scalar_type_of(saved.at(name).dtype);
    if (type != tensor.scalar_type() && at::isFloatingType(type)) tensor.set_data(tensor.to(type));
  }
}

// `owner` is "model" or "optimizer".
void check_fit(const Arrays& saved, const Tensors& live, const std::string& owner,
               const std::string& path) {
  Settings theirs;
  Settings ours;
  for (const auto& [name, array] : saved) theirs[name] = describe_type(array.dtype, array.shape);
  for (const auto& [name, tensor] : live) {
    ours[name] = describe_type(storable_type(name, tensor), tensor.sizes().vec());
  }
  const auto difference = first_difference(theirs, ours);
  if (!difference) return;
  const auto& [name, there, here] = *difference;
  throw CheckpointError(path + ": it is of another " + owner + ": " + name + " is " +
                        (saved.contains(name) ? there : "absent") + " there and " +
                        (live.contains(name) ? here : "absent") + " here; train the same " + owner +
                        kUseAnotherFolder);
}

void restore(const Arrays& saved, const Tensors& live) {
  for (const auto& [name, tensor] : live) tensor.detach().copy_(tensor_of(saved.at(name)));
}

// By name in the state file. A GPU has one besides the CPU's.
std::map<std::string, at::Generator> generators_of(const Job& job) {
  std::map<std::string, at::Generator> generators;
  for (const at::Device device : {at::Device(at::kCPU), job.device()}) {
    generators[kGeneratorPrefix + c10::DeviceTypeName(device.type(), /*lower_case=*/true)] =
        at::globalContext().defaultGenerator(device);
  }
  return generators;
}

at::Tensor state_of(at::Generator& generator) {
  const std::scoped_lock lock(generator.mutex());
  return generator.get_state();
}

// A rank or a device that the checkpoint's job did not have keeps its generator as it is.
void restore_generators(const Arrays& state, const Job& job) {
  for (auto& [name, generator] : generators_of(job)) {
    if (!state.contains(name) || job.rank() >= state.at(name).shape.at(0)) continue;
    const at::Tensor own = tensor_of(state.at(name))[job.rank()].clone();
    const std::scoped_lock lock(generator.mutex());
    generator.set_state(own);
  }
}

// An archive is the one way to the state of any torch::optim optimizer, a user's own included.
at::Tensor archive_of(const torch::optim::Optimizer& optimizer) {
  torch::serialize::OutputArchive archive;
  optimizer.save(archive);
  std::ostringstream stream;
  archive.save_to(stream);
  const std::string_view bytes = stream.view();
  return tensor_of({.dtype = Dtype::U8, .shape = {std::ssize(bytes)}, .bytes = bytes});
}

void restore_archive(const StoredCheckpoint& checkpoint, std::string_view bytes, at::Device device,
                     torch::optim::Optimizer& optimizer) {
  try {
    torch::serialize::InputArchive archive;
    archive.load_from(bytes.data(), bytes.size(), device);
    optimizer.load(archive);
  } catch (const c10::Error& error) {
    throw CheckpointError(checkpoint.path +
                          ": it is of another optimizer: " + error.what_without_backtrace() +
                          "; train the same optimizer" + kUseAnotherFolder);
  }
}

Arrays with_prefix(const Arrays& arrays, std::string_view prefix) {
  Arrays found;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = array;
  }
  return found;
}

void check_settings(const Settings& saved, const Settings& live, const std::string& path) {
  const auto difference = first_difference(saved, live);
  if (!difference) return;
  const auto& [name, there, here] = *difference;
  throw CheckpointError(path + ": its " + name + " is " + there + ", but this run's is " + here +
                        "; change that back" + kUseAnotherFolder);
}

}  // namespace

Checkpoints::Checkpoints(Job& job, Source model, Source optimizer, CheckpointOptions options)
    : job_(job),
      model_(std::move(model)),
      optimizer_tensors_(std::move(optimizer)),
      options_(std::move(options)) {
  if (options_.keep < 1) throw std::invalid_argument("CheckpointOptions::keep must be 1 or more");
  if (!options_.folder) options_.folder = job.checkpoint_dir();
}

Settings Checkpoints::settings() const {
  Settings settings = options_.settings;
  if (optimizer_ != nullptr)
    settings["optimizer class"] = c10::demangle(typeid(*optimizer_).name());
  return settings;
}

Position Checkpoints::resume(Line line) {
  StoredCheckpoint stored;
  on_rank_0(job_, line, [&] {
    if (options_.folder->empty()) return;
    if (auto newest = CheckpointFolder(*options_.folder).read_newest(std::cerr)) {
      stored = std::move(*newest);
    }
  });
  job_.broadcast(stored.path, 0, line);
  if (stored.path.empty()) return {};
  for (std::string* file : {&stored.manifest, &stored.model, &stored.state}) {
    job_.broadcast(*file, 0, line);
  }

  const Manifest manifest = parse_manifest(stored.manifest).value();
  const Arrays model = parse_safetensors(stored.model, fs::path(stored.path) / kModelFile);
  const Arrays state = parse_safetensors(stored.state, fs::path(stored.path) / kStateFile);
  const Arrays optimizer = with_prefix(state, kOptimizerPrefix);
  const Tensors live_model = model_();
  const Tensors live_optimizer = optimizer_tensors_();
  check_settings(manifest.settings, settings(), stored.path);
  if (!options_.any_world_size) {
    check_settings({{"number of ranks", std::to_string(manifest.world_size)}},
                   {{"number of ranks", std::to_string(job_.size())}}, stored.path);
  }
  adopt_buffer_types(model, live_model);
  check_fit(model, live_model, "model", stored.path);
  check_fit(optimizer, live_optimizer, "optimizer", stored.path);

  if (optimizer_ != nullptr) {
    // The model need not be on the job's device, and the optimizer's state must be where it is.
    const auto& groups = optimizer_->param_groups();
    const bool is_empty = groups.empty() || groups.front().params().empty();
    restore_archive(stored, state.at(kOptimizerArchive).bytes,
                    is_empty ? job_.device() : groups.front().params().front().device(),
                    *optimizer_);
  }
  restore(model, live_model);
  restore(optimizer, live_optimizer);
  restore_generators(state, job_);
  if (job_.rank() == 0) std::cout << "resuming from " + stored.path + "\n" << std::flush;
  return manifest.position;
}

void Checkpoints::save(const Position& position, Line line) {
  if (position.step < 0) throw std::invalid_argument("a checkpoint's step must be 0 or more");
  Tensors state;
  for (auto& [name, generator] : generators_of(job_)) {
    state[name] = job_.all_gather(state_of(generator), line);
  }
  on_rank_0(job_, line, [&] {
    Tensors model = model_();
    refuse_diverged(model, position.step);
    if (options_.folder->empty()) return;
    for (const auto& [name, tensor] : optimizer_tensors_()) state[kOptimizerPrefix + name] = tensor;
    if (optimizer_ != nullptr) state[kOptimizerArchive] = archive_of(*optimizer_);
    CheckpointFolder(*options_.folder)
        .write({.position = position, .world_size = job_.size(), .settings = settings()},
               arrays_of(model), arrays_of(state), options_.keep);
  });
}

}  // namespace muster

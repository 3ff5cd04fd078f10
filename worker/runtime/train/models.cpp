#include "train/models.h"

#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "muster/checkpoints.h"
#include "storage/file_error.h"
#include "train/autocast.h"
#include "train/complain.h"
#include "train/fit.h"
#include "train/norm_pool.h"

namespace muster::runtime {
namespace {

namespace nn = torch::nn;

// The names and the order of the layers are those of docs/runtime.md, on which checkpoints rely.

class Mlp : public nn::Module {
 public:
  at::Tensor forward(const at::Tensor& images) {
    return output_(second_(first_(images.flatten(1)).relu_()).relu_());
  }

 private:
  nn::Linear first_ = register_module("first", nn::Linear(784, 512));
  nn::Linear second_ = register_module("second", nn::Linear(512, 512));
  nn::Linear output_ = register_module("output", nn::Linear(512, kClasses));
};

class Cnn : public nn::Module {
 public:
  at::Tensor forward(const at::Tensor& images) {
    // With one channel, channels-last costs no copy. The layers keep it, and are faster for it.
    at::Tensor x = images.view({-1, kImageSide, kImageSide, 1}).permute({0, 3, 1, 2});
    x = norm_pool_relu(norm1_, conv1_(x));
    x = norm_pool_relu(norm2_, conv2_(x));
    return output_(at::dropout(hidden_(x.flatten(1)).relu_(), 0.25, is_training()));
  }

 private:
  static nn::Conv2d convolution(std::int64_t inputs, std::int64_t outputs) {
    return nn::Conv2d(nn::Conv2dOptions(inputs, outputs, 3).padding(1).bias(false));
  }

  nn::Conv2d conv1_ = register_module("conv1", convolution(1, 16));
  nn::BatchNorm2d norm1_ = register_module("norm1", nn::BatchNorm2d(16));
  nn::Conv2d conv2_ = register_module("conv2", convolution(16, 32));
  nn::BatchNorm2d norm2_ = register_module("norm2", nn::BatchNorm2d(32));
  nn::Linear hidden_ = register_module("hidden", nn::Linear(32 * 7 * 7, 128));
  nn::Linear output_ = register_module("output", nn::Linear(128, kClasses));
};

template <class Range>
std::vector<at::Tensor> listed(const Range& range) {
  std::vector<at::Tensor> tensors;
  tensors.reserve(range.size());
  for (const at::Tensor& tensor : range) tensors.push_back(tensor);
  return tensors;
}

// What LibTorch's two kinds of module have in common.
template <class Module>
class ModelOf : public Model {
 public:
  void set_training(bool is_training) override { module_.train(is_training); }
  [[nodiscard]] std::vector<at::Tensor> parameters() const override {
    return listed(module_.parameters());
  }
  [[nodiscard]] std::vector<at::Tensor> buffers() const override {
    return listed(module_.buffers());
  }
  [[nodiscard]] std::map<std::string, at::Tensor> state_dict() const override {
    return Checkpoints::state_dict(module_);
  }

 protected:
  Module module_;
};

template <class Module>
class BuiltinModel final : public ModelOf<Module> {
 public:
  explicit BuiltinModel(at::Device device) { this->module_.to(device); }

  at::Tensor forward(const at::Tensor& inputs, Precision precision) override {
    const Autocast autocast(precision, inputs.device().type());
    return this->module_.forward(inputs);
  }
};

std::string message_of(const std::exception& error) {
  const auto* own = dynamic_cast<const c10::Error*>(&error);
  std::string text = own != nullptr ? own->what_without_backtrace() : error.what();
  return text.erase(text.find_last_not_of(" \n") + 1);
}

std::string first_line(const std::string& text) {
  const std::size_t start = std::min(text.find_first_not_of(" \n"), text.size());
  return text.substr(start, text.find('\n', start) - start);
}

class ScriptModel final : public ModelOf<torch::jit::Module> {
 public:
  ScriptModel(std::string file, at::Device device) : file_(std::move(file)) {
    // It would rewrite the graph after a few passes, and a resumed run would then round otherwise.
    torch::jit::setGraphExecutorOptimize(false);
    try {
      module_ = torch::jit::load(file_, device);
    } catch (const std::exception& error) {
      const std::string cause = first_line(message_of(error));
      throw FileError(file_, "not a whole TorchScript file (" + cause + ")", kScriptIt);
    }
    check_parameters();
    // Fused optimizers take a parameter for one block of memory, which a slice of another is not.
    for (const at::Tensor& parameter : module_.parameters()) {
      if (!parameter.is_non_overlapping_and_dense())
        parameter.set_data(parameter.detach().contiguous());
    }
    unsaved_ = unsaved_attributes();
  }

  at::Tensor forward(const at::Tensor& inputs, Precision precision) override {
    const Autocast autocast(precision, inputs.device().type());
    c10::IValue outputs;
    try {
      outputs = module_.forward({inputs});
    } catch (const std::exception& error) {
      throw failure_on(inputs, message_of(error));
    }
    if (!unsaved_.empty()) warn_of_unsaved_state();
    if (outputs.isTensor()) return std::move(outputs).toTensor();
    throw FileError(file_, "its forward returns a " + outputs.tagKind(), "return one tensor");
  }

 private:
  // Numbers, and tensors that are neither parameters nor buffers, each as a text that changes with
  // it.
  [[nodiscard]] std::map<std::string, std::string> unsaved_attributes() const {
    std::map<std::string, std::string> found;
    const auto saved = state_dict();
    for (const auto& [name, value] : module_.named_attributes()) {
      if (saved.contains(name) || name == "training" || name.ends_with(".training")) continue;
      if (value.isInt() || value.isDouble() || value.isBool()) found[name] = c10::str(value);
      if (value.isTensor() && value.toTensor().defined()) {
        found[name] = c10::str(value.internalToPointer(), " ", value.toTensor()._version());
      }
    }
    return found;
  }

  void warn_of_unsaved_state() {
    const auto before = std::exchange(unsaved_, {});
    for (const auto& [name, now] : unsaved_attributes()) {
      if (before.contains(name) && before.at(name) == now) continue;
      complain(file_ + ": its forward changes " + name +
               ", which is no buffer, so ranks do not share it and checkpoints lack it; use "
               "register_buffer");
    }
  }

  void check_parameters() const {
    bool has_any = false;
    for (const auto& [name, tensor] : module_.named_parameters()) {
      if (!tensor.requires_grad()) continue;
      has_any = true;
      if (tensor.scalar_type() == at::kFloat) continue;
      throw FileError(file_, name + " is of type " + c10::toString(tensor.scalar_type()),
                      "save model.float(), and ask for the precision bf16 if you want it");
    }
    if (has_any) return;
    throw FileError(file_, "it has no parameter to train", "save it without freezing it");
  }

  // The interpreter's traceback is printed as it is, before a last line that can stand alone.
  [[nodiscard]] FileError failure_on(const at::Tensor& inputs, const std::string& message) const {
    const std::size_t raised = message.rfind("Error: ");
    const bool has_traceback = message.find("Traceback") != std::string::npos;
    if (has_traceback) std::cerr << message + "\n";
    const std::size_t start = has_traceback ? message.rfind('\n', raised) + 1 : 0;
    return {file_,
            "its forward fails on " + std::string(c10::toString(inputs.scalar_type())) +
                " inputs of shape " + describe_shape(inputs.sizes().vec()) + " (" +
                first_line(message.substr(start)) + ")",
            "check that the model suits the data"};
  }

  std::string file_;
  std::map<std::string, std::string> unsaved_;  // Until the first forward pass is over.
};

}  // namespace

std::unique_ptr<Model> make_model(const Options& options, at::Device device) {
  if (options.model == "mlp") return std::make_unique<BuiltinModel<Mlp>>(device);
  if (options.model == "cnn") return std::make_unique<BuiltinModel<Cnn>>(device);
  return std::make_unique<ScriptModel>(options.model, device);
}

}  // namespace muster::runtime

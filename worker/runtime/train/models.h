#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "train/options.h"

namespace muster::runtime {

class Model {
 public:
  virtual ~Model() = default;

  virtual at::Tensor forward(const at::Tensor& inputs, Precision precision) = 0;
  virtual void set_training(bool is_training) = 0;
  // One that layers share may come more than once.
  [[nodiscard]] virtual std::vector<at::Tensor> parameters() const = 0;
  [[nodiscard]] virtual std::vector<at::Tensor> buffers() const = 0;
  [[nodiscard]] virtual std::map<std::string, at::Tensor> state_dict() const = 0;
};

// A built-in one draws its weights as Python would. Throws FileError.
std::unique_ptr<Model> make_model(const Options& options, at::Device device);

}  // namespace muster::runtime

#include "train/fit.h"

#include <cstring>
#include <string>
#include <utility>

namespace muster::runtime {
namespace {

bool is_integer(Dtype dtype) {
  using enum Dtype;
  return dtype == U8 || dtype == I8 || dtype == I16 || dtype == I32 || dtype == I64;
}

std::string its_type(const Column& column) {
  return "its type is " + std::string(facts_of(column.dtype).name);
}

template <class Label>
void check_labels_of(const Column& labels, std::int64_t classes) {
  const std::string_view bytes = labels.bytes();
  for (std::size_t i = 0; i < bytes.size() / sizeof(Label); ++i) {
    Label label{};
    std::memcpy(&label, bytes.data() + i * sizeof label, sizeof label);
    if (std::cmp_greater_equal(label, 0) && std::cmp_less(label, classes)) continue;
    throw labels.error(
        "sample " + std::to_string(i / labels.row_values()) + " has label " + std::to_string(label),
        "use labels from 0 to " + std::to_string(classes - 1));
  }
}

void check_labels(const Column& labels, std::int64_t classes) {
  switch (labels.dtype) {
    case Dtype::U8: return check_labels_of<std::uint8_t>(labels, classes);
    case Dtype::I8: return check_labels_of<std::int8_t>(labels, classes);
    case Dtype::I16: return check_labels_of<std::int16_t>(labels, classes);
    case Dtype::I32: return check_labels_of<std::int32_t>(labels, classes);
    default: return check_labels_of<std::int64_t>(labels, classes);
  }
}

void check_types(const Options& options, const Split& split) {
  for (const Column* column : {&split.inputs, &split.targets}) {
    if (is_floating(column->dtype) || is_integer(column->dtype)) continue;
    throw column->error(its_type(*column), "use F16, BF16, F32, F64, U8 or signed integers");
  }
  if (options.loss == LossKind::CrossEntropy && is_floating(split.targets.dtype)) {
    throw split.targets.error(its_type(split.targets) + ", but cross-entropy takes class numbers",
                              "save them as integers, or use the loss mse");
  }
}

void check_images(const Column& images) {
  const Shape& shape = images.row_shape;
  if (shape != Shape{1, kImageSide, kImageSide} && shape != Shape{kImageSide, kImageSide} &&
      shape != Shape{kImageSide * kImageSide}) {
    throw images.error("its shape is " + describe_shape(images.shape) + ", not [N, 28, 28]",
                       "use images of 28 by 28 pixels, or a model of your own");
  }
  if (images.dtype != Dtype::U8 && !is_floating(images.dtype)) {
    throw images.error(its_type(images), "save pixels as U8 or F32");
  }
}

}  // namespace

bool is_floating(Dtype dtype) {
  using enum Dtype;
  return dtype == F16 || dtype == BF16 || dtype == F32 || dtype == F64;
}

void check_fit(const Options& options, const Dataset& dataset) {
  check_types(options, dataset.train);
  if (!options.has_builtin_model()) {
    // It is a zip archive.
    if (map_file(options.model).view.starts_with("PK")) return;
    throw FileError(options.model, "not a TorchScript file", kScriptIt);
  }
  check_images(dataset.train.inputs);
  check_outputs(options, dataset, options.batch_size, {options.batch_size, kClasses});
  if (options.loss == LossKind::CrossEntropy) check_labels(dataset, kClasses);
}

void check_outputs(const Options& options, const Dataset& dataset, std::int64_t samples,
                   const Shape& outputs) {
  const Column& column = dataset.train.targets;
  Shape targets = column.row_shape;
  targets.insert(targets.begin(), samples);
  const bool is_mse = options.loss == LossKind::Mse;
  if (is_mse && (outputs == targets || (targets.size() == 1 && outputs == Shape{samples, 1}))) {
    return;
  }
  if (!is_mse && outputs.size() >= 2) {
    Shape without_classes = outputs;
    without_classes.erase(without_classes.begin() + 1);
    if (without_classes == targets) return;
  }
  throw column.error("a batch of these has the shape " + describe_shape(targets) + ", but " +
                         options.model + " gives " + describe_shape(outputs),
                     is_mse ? "mse needs outputs of the targets' shape"
                            : "cross-entropy needs outputs of the targets' shape, with the classes "
                              "as an added second dimension");
}

void check_labels(const Dataset& dataset, std::int64_t classes) {
  check_labels(dataset.train.targets, classes);
  if (dataset.test) check_labels(dataset.test->targets, classes);
}

}  // namespace muster::runtime

// The fused kernels against the three layers, one after the other, in double precision.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "train/norm_pool_kernels.h"

namespace muster::runtime::norm_pool {
namespace {

using Floats = std::vector<float>;

constexpr std::int64_t kImages = 3, kHeight = 4, kWidth = 6, kChannels = 8;
constexpr std::int64_t kInputs = kImages * kHeight * kWidth * kChannels, kOutputs = kInputs / 4;
constexpr double kEpsilon = 1e-5;

Floats drawn(std::int64_t count, unsigned seed, float mean = 0) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal(mean);
  Floats values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

void last_to_first(std::int64_t count, const std::function<void(std::int64_t)>& function) {
  while (count > 0) function(--count);
}

struct Layer {
  Floats inputs = drawn(kInputs, 1);
  // Under a negative weight the smallest input wins.
  Floats weight = {1, -1, 0.5, -2, 3, 1, -0.25, 1};
  Floats bias = drawn(kChannels, 2, -0.5);
  Floats output_gradient = drawn(kOutputs, 3);
};

struct Fused {
  explicit Fused(const Layer& layer) {
    const Batch batch{layer.inputs.data(), kImages, kHeight, kWidth, kChannels, last_to_first};
    const Moments moments = moments_of(batch);
    Floats inverse = moments.variance;
    for (float& value : inverse) value = static_cast<float>(1 / std::sqrt(value + kEpsilon));
    const Norm norm{moments.mean.data(), inverse.data(), layer.weight.data(), layer.bias.data()};
    Floats winners(kOutputs);
    forward(batch, norm, {outputs.data(), winners.data()});
    backward(batch, norm, {outputs.data(), winners.data()}, layer.output_gradient.data(),
             {of_inputs.data(), of_weight.data(), of_bias.data()});
  }

  Floats outputs = Floats(kOutputs), of_inputs = Floats(kInputs);
  Floats of_weight = Floats(kChannels), of_bias = Floats(kChannels);
};

std::vector<double> unfused(const Layer& layer) {
  constexpr double kCount = kImages * kHeight * kWidth;
  std::vector<double> mean(kChannels);
  std::vector<double> variance(kChannels);
  for (std::int64_t i = 0; i < kInputs; ++i) mean[i % kChannels] += layer.inputs[i] / kCount;
  for (std::int64_t i = 0; i < kInputs; ++i)
    variance[i % kChannels] += std::pow(layer.inputs[i] - mean[i % kChannels], 2) / kCount;
  std::vector<double> outputs(kOutputs);  // Starting at 0 is the ReLU.
  for (std::int64_t i = 0; i < kInputs; ++i) {
    const std::int64_t channel = i % kChannels;
    const std::int64_t column = i / kChannels % kWidth;
    const std::int64_t row = i / kChannels / kWidth;
    const double normal =
        (layer.inputs[i] - mean[channel]) / std::sqrt(variance[channel] + kEpsilon);
    double& output = outputs[(row / 2 * (kWidth / 2) + column / 2) * kChannels + channel];
    output = std::max(output, normal * layer.weight[channel] + layer.bias[channel]);
  }
  return outputs;
}

// By central differences.
Floats gradient_of(Floats Layer::*values, Layer layer) {
  const auto loss = [&] {
    const std::vector<double> outputs = unfused(layer);
    double sum = 0;
    for (std::int64_t i = 0; i < kOutputs; ++i) sum += outputs[i] * layer.output_gradient[i];
    return sum;
  };
  Floats gradient;
  for (float& value : layer.*values) {
    const float middle = value;
    const float above = middle + 1e-5F;
    const float below = middle - 1e-5F;
    value = above;
    const double upper = loss();
    value = below;
    gradient.push_back(static_cast<float>((upper - loss()) / (above - below)));
    value = middle;
  }
  return gradient;
}

auto is_near(const Floats& expected, float tolerance) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

TEST(NormPool, GivesWhatTheLayersGiveEvenFarFromZero) {
  for (const auto& [mean, tolerance] : {std::pair(0.F, 1e-5F), std::pair(1000.F, 2e-4F)}) {
    const Layer layer{.inputs = drawn(kInputs, 1, mean)};
    const std::vector<double> expected = unfused(layer);
    EXPECT_THAT(Fused(layer).outputs, is_near(Floats(expected.begin(), expected.end()), tolerance));
  }
}

TEST(NormPool, HasTheGradientsOfTheLayers) {
  const Layer layer;
  const Fused fused(layer);
  EXPECT_THAT(fused.of_inputs, is_near(gradient_of(&Layer::inputs, layer), 1e-4));
  EXPECT_THAT(fused.of_weight, is_near(gradient_of(&Layer::weight, layer), 1e-4));
  EXPECT_THAT(fused.of_bias, is_near(gradient_of(&Layer::bias, layer), 1e-4));
}

TEST(NormPool, GivesATiedWindowsGradientToItsFirstCorner) {
  Layer tied;
  for (const std::int64_t pixel : {kWidth + 1, kWidth, std::int64_t{1}})
    tied.inputs[pixel * kChannels] = 4;
  Layer untied = tied;
  untied.inputs[kChannels] = std::nextafter(4.F, 5.F);
  EXPECT_THAT(Fused(tied).of_inputs, is_near(Fused(untied).of_inputs, 1e-5));
}

TEST(NormPool, ShowsAnInputThatIsNotFiniteInItsWholeChannel) {
  using Limits = std::numeric_limits<float>;
  for (const float bad : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()}) {
    Layer layer;
    layer.inputs.back() = bad;
    const Fused fused(layer);
    for (std::int64_t i = 0; i < kOutputs; ++i)
      ASSERT_EQ(std::isnan(fused.outputs[i]), i % kChannels == kChannels - 1) << bad << " " << i;
  }
}

}  // namespace
}  // namespace muster::runtime::norm_pool

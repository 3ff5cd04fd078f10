#include "train/norm_pool_kernels.h"

#include <array>
#include <cstring>

namespace muster::runtime::norm_pool {
namespace {

// The width that every x86-64 and ARM64 processor has.
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

Lanes load(const float* source) {
  Lanes lanes;
  std::memcpy(&lanes, source, sizeof lanes);
  return lanes;
}

void store(float* target, Lanes lanes) { std::memcpy(target, &lanes, sizeof lanes); }

// A NaN passes, so that the loss shows it.
Lanes where_positive(Lanes condition, Lanes values) { return condition <= 0 ? Lanes{} : values; }

// Where kLanes channels of a window are, among the channels, the outputs and the inputs.
struct Window {
  std::int64_t channel, output;
  std::array<std::int64_t, 4> corners;
};

template <class Visit>
void for_each_window(const Batch& batch, std::int64_t image, Visit visit) {
  const std::int64_t channels = batch.channels;
  const std::int64_t row = batch.width * channels;
  const std::int64_t end = (image + 1) * batch.height * row;
  std::int64_t output = image * batch.height * row / 4;
  for (std::int64_t top = image * batch.height * row; top < end; top += 2 * row) {
    for (std::int64_t left = top; left < top + row; left += 2 * channels) {
      for (std::int64_t channel = 0; channel < channels; channel += kLanes, output += kLanes) {
        const std::int64_t at = left + channel;
        visit(Window{channel, output, {at, at + channels, at + row, at + row + channels}});
      }
    }
  }
}

template <class Visit>
void for_each_window(const Batch& batch, Visit visit) {
  batch.for_each(batch.images, [&](std::int64_t image) { for_each_window(batch, image, visit); });
}

struct Terms {
  Lanes first, second;
};

struct Sums {
  double first = 0, second = 0;
};

// For each channel. Only one image's terms are added as floats, so a large batch loses no digits.
template <class TermsOf>
std::vector<Sums> sum_over_windows(const Batch& batch, TermsOf terms_of) {
  const std::int64_t groups = batch.channels / kLanes;
  std::vector<std::vector<Terms>> images(batch.images);
  batch.for_each(batch.images, [&](std::int64_t image) {
    images[image].resize(groups);
    for_each_window(batch, image, [terms_of, own = images[image].data()](const Window& window) {
      const Terms terms = terms_of(window);
      own[window.channel / kLanes].first += terms.first;
      own[window.channel / kLanes].second += terms.second;
    });
  });
  std::vector<Sums> sums(batch.channels);
  for (const std::vector<Terms>& image : images) {
    for (std::int64_t channel = 0; channel < batch.channels; ++channel) {
      sums[channel].first += image[channel / kLanes].first[channel % kLanes];
      sums[channel].second += image[channel / kLanes].second[channel % kLanes];
    }
  }
  return sums;
}

Moments moments_around(const Batch& batch, const std::vector<float>& centre) {
  const auto terms_of = [values = batch.values, centres = centre.data()](const Window& window) {
    Terms terms{};
#pragma GCC unroll 4
    for (const std::int64_t corner : window.corners) {
      const Lanes distance = load(values + corner) - load(centres + window.channel);
      terms.first += distance;
      terms.second += distance * distance;
    }
    return terms;
  };
  const std::vector<Sums> sums = sum_over_windows(batch, terms_of);
  const auto count = static_cast<double>(batch.values_per_channel());
  Moments moments;
  for (std::int64_t channel = 0; channel < batch.channels; ++channel) {
    const double offset = sums[channel].first / count;
    moments.mean.push_back(static_cast<float>(centre[channel] + offset));
    moments.variance.push_back(static_cast<float>(sums[channel].second / count - offset * offset));
  }
  return moments;
}

}  // namespace

Moments moments_of(const Batch& batch) {
  // One pass gives an accurate variance only around a centre that is near the mean.
  Batch first = batch;
  first.images = 1;
  return moments_around(batch, moments_around(first, std::vector<float>(batch.channels)).mean);
}

void forward(const Batch& batch, const Norm& norm, const Pooled<float>& pooled) {
  for_each_window(batch, [values = batch.values, norm, pooled](const Window& window) {
    const Lanes mean = load(norm.mean + window.channel);
    const Lanes scale =
        load(norm.inverse_deviation + window.channel) * load(norm.weight + window.channel);
    Lanes winner = load(values + window.corners[0]);
    Lanes best = (winner - mean) * scale;
#pragma GCC unroll 3
    for (std::size_t i = 1; i < window.corners.size(); ++i) {
      const Lanes value = load(values + window.corners[i]);
      const Lanes scaled = (value - mean) * scale;
      winner = scaled > best ? value : winner;
      best = scaled > best ? scaled : best;
    }
    best += load(norm.bias + window.channel);
    store(pooled.outputs + window.output, where_positive(best, best));
    store(pooled.winners + window.output, winner);
  });
}

void backward(const Batch& batch, const Norm& norm, const Pooled<const float>& pooled,
              const float* output_gradient, const Gradients& gradients) {
  const auto gradient_of = [outputs = pooled.outputs, output_gradient](const Window& window) {
    return where_positive(load(outputs + window.output), load(output_gradient + window.output));
  };
  // Only winners have a gradient, so these sums need not read the images.
  const std::vector<Sums> sums = sum_over_windows(batch, [=](const Window& window) {
    const Lanes gradient = gradient_of(window);
    const Lanes centred = load(pooled.winners + window.output) - load(norm.mean + window.channel);
    return Terms{gradient, gradient * centred};
  });

  // Through the mean and the variance, every input also gets offset + slope * (input - mean).
  std::vector<float> scales(batch.channels);
  std::vector<float> offsets(batch.channels);
  std::vector<float> slopes(batch.channels);
  const auto count = static_cast<double>(batch.values_per_channel());
  for (std::int64_t channel = 0; channel < batch.channels; ++channel) {
    const double inverse = norm.inverse_deviation[channel];
    const double scale = inverse * norm.weight[channel];
    const auto [plain, centred] = sums[channel];
    gradients.bias[channel] = static_cast<float>(plain);
    gradients.weight[channel] = static_cast<float>(centred * inverse);
    scales[channel] = static_cast<float>(scale);
    offsets[channel] = static_cast<float>(-scale * plain / count);
    slopes[channel] = static_cast<float>(-scale * centred * inverse * inverse / count);
  }

  for_each_window(batch,
                  [&, values = batch.values, inputs = gradients.inputs](const Window& window) {
                    const Lanes mean = load(norm.mean + window.channel);
                    const Lanes offset = load(&offsets[window.channel]);
                    const Lanes slope = load(&slopes[window.channel]);
                    const Lanes winner = load(pooled.winners + window.output);
                    Lanes unclaimed = gradient_of(window) * load(&scales[window.channel]);
#pragma GCC unroll 4
                    for (const std::int64_t corner : window.corners) {
                      const Lanes value = load(values + corner);
                      const Lanes own = value == winner ? unclaimed : Lanes{};
                      unclaimed -= own;
                      store(inputs + corner, own + offset + slope * (value - mean));
                    }
                  });
}

}  // namespace muster::runtime::norm_pool

#include "progress.h"

#include <iomanip>
#include <sstream>

namespace muster::runtime {

constexpr std::chrono::milliseconds kReportInterval{200};

void Progress::start_epoch(Time now) {
  epoch_samples_ = 0;
  epoch_loss_sum_ = 0;
  epoch_start_ = now;
}

std::optional<Report> Progress::finish_step(std::size_t samples, double loss_sum, Time now) {
  ++steps_done_;
  epoch_samples_ += static_cast<double>(samples);
  epoch_loss_sum_ += loss_sum;
  last_step_end_ = now;
  if (now < next_report_) return std::nullopt;
  next_report_ = now + kReportInterval;
  return Report{.step = steps_done_,
                .loss = loss_sum / static_cast<double>(samples),
                .samples_per_second = samples_per_second(),
                .accuracy = std::nullopt};
}

Report Progress::summarize_epoch(double accuracy) const {
  return {.step = steps_done_,
          .loss = epoch_loss_sum_ / epoch_samples_,
          .samples_per_second = samples_per_second(),
          .accuracy = accuracy};
}

double Progress::samples_per_second() const {
  const std::chrono::duration<double> elapsed = last_step_end_ - epoch_start_;
  return elapsed.count() > 0 ? epoch_samples_ / elapsed.count() : 0;
}

std::string epoch_line(int epoch, int epochs, const Report& summary) {
  std::ostringstream line;
  line << "epoch " << epoch << "/" << epochs << " step=" << summary.step << std::fixed
       << std::setprecision(4) << " loss=" << summary.loss
       << " accuracy=" << summary.accuracy.value() << std::setprecision(0)
       << " samplesPerSecond=" << summary.samples_per_second;
  return line.str();
}

}  // namespace muster::runtime

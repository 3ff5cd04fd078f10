#include "common/os/text_channel.h"

#include <thread>
#include <utility>

namespace muster {
namespace {

constexpr std::size_t kMostBuffered = 256 << 10;

}  // namespace

TextChannel::~TextChannel() {
  const std::lock_guard lock(shared_->mutex);
  shared_->abandoned = true;
  shared_->taken.notify_all();
}

void TextChannel::start(std::function<void(const Write&)> writer) {
  const Write write = [shared = shared_](std::string_view text) {
    std::unique_lock lock(shared->mutex);
    shared->taken.wait(lock,
                       [&] { return shared->text.size() < kMostBuffered || shared->abandoned; });
    if (!shared->abandoned) shared->text += text;
    return !shared->abandoned;
  };
  const std::lock_guard lock(shared_->mutex);
  std::thread([shared = shared_, write, writer = std::move(writer)] {
    std::exception_ptr error;
    try {
      writer(write);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    const std::lock_guard done(shared->mutex);
    if (error) shared->error = error;
    --shared->writers;
  }).detach();
  ++shared_->writers;
}

std::optional<std::string> TextChannel::take() {
  const std::lock_guard lock(shared_->mutex);
  shared_->taken.notify_all();
  if (shared_->writers > 0 || !shared_->text.empty()) return std::exchange(shared_->text, {});
  if (shared_->error) std::rethrow_exception(shared_->error);
  return std::nullopt;
}

}  // namespace muster

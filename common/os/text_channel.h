#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace muster {

// Gathers text from writers that block, each on a thread of its own, for one reader that does not.
// Writers wait while the reader is behind, so its memory is bounded.
class TextChannel {
 public:
  // Returns false once the reader has gone.
  using Write = std::function<bool(std::string_view)>;

  TextChannel() = default;
  TextChannel(const TextChannel&) = delete;
  TextChannel& operator=(const TextChannel&) = delete;
  ~TextChannel();

  // `writer` may outlive the channel.
  void start(std::function<void(const Write&)> writer);
  // "" if there is none yet, and nothing once all writers have ended. Then it throws what one
  // threw.
  std::optional<std::string> take();

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable taken;
    std::string text;
    std::exception_ptr error;
    int writers = 0;
    bool abandoned = false;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace muster

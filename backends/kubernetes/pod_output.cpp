#include "backends/kubernetes/pod_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace muster {

PodOutput::PodOutput() : original_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
  dup2(printed_.write.get(), STDOUT_FILENO);
  dup2(printed_.write.get(), STDERR_FILENO);
  // Signals are for the main thread, which has yet to block them.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  copier_ = std::thread([this] { copy(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// It does not wait for the pipe to close, which a process that cannot be killed may hold open.
void PodOutput::copy() {
  for (bool is_last = false; !is_last;) {
    Poller poller;
    poller.watch(printed_.read.get(), [] {});
    poller.watch(stopping_.read.get(), [&] { is_last = true; });
    poller.wait_until(Instant::max());
    for (std::string piece; read_some(printed_.read.get(), piece) == ReadResult::Data;
         piece.clear()) {
      write_all(original_.get(), piece);
      text_ += piece;
      if (text_.size() < kMostKeptText + kMostKeptText / 4) continue;
      // One more than is kept, so that the line which is cut here is never among them.
      const std::size_t excess = text_.size() - kMostKeptText - 1;
      lines_before_ += std::ranges::count(std::string_view(text_).substr(0, excess), '\n');
      text_.erase(0, excess);
    }
  }
}

void PodOutput::stop() {
  if (!copier_.joinable()) return;
  write_all(stopping_.write.get(), "\n");
  copier_.join();
  dup2(original_.get(), STDOUT_FILENO);
  dup2(original_.get(), STDERR_FILENO);
}

void PodOutput::finish(KeptLog& log, std::size_t limit) {
  stop();
  if (!text_.empty() && !text_.ends_with('\n')) write_all(STDOUT_FILENO, "\n");
  log.lines_before = lines_before_;
  log.hold(text_, limit);
}

}  // namespace muster

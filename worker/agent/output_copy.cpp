#include "worker/agent/output_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include "worker/agent/log_file.h"

namespace muster {

OutputCopy::OutputCopy(const fs::path& log, std::int64_t limit)
    : original_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
  Pipe pipe = make_pipe();
  dup2(pipe.write.get(), STDOUT_FILENO);
  copier_ = std::thread([this, from = std::move(pipe.read), log, limit] {
    LogFile file(log, limit);
    for (std::string piece; read_some(from.get(), piece) != ReadResult::Closed; piece.clear()) {
      write_all(original_.get(), piece);
      file.append(piece);
      Poller poller;
      poller.watch(from.get(), [] {});
      poller.wait_until(Instant::max());
    }
  });
}

OutputCopy::~OutputCopy() {
  dup2(original_.get(), STDOUT_FILENO);  // which closes the pipe
  copier_.join();
}

}  // namespace muster

#include "backends/staging/gzip.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"

namespace muster {
namespace {

Fd memory_file(std::string_view content) {
  Fd file(memfd_create("gzip", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), content)) throw system_error("make a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

GzipFile open_gzip(const Fd& file, const char* mode) {
  GzipFile gzip(gzdopen(fcntl(file.get(), F_DUPFD_CLOEXEC, 3), mode), gzclose);
  if (!gzip) throw system_error("open a gzip stream");
  return gzip;
}

}  // namespace

GzipWriter::GzipWriter() : memory_(memory_file("")), gzip_(open_gzip(memory_, "wb")) {}

void GzipWriter::write(std::string_view bytes) {
  if (gzfwrite(bytes.data(), 1, bytes.size(), gzip_.get()) != bytes.size())
    throw system_error("compress");
}

std::string GzipWriter::finish() {
  if (gzclose(gzip_.release()) != Z_OK) throw system_error("compress");
  lseek(memory_.get(), 0, SEEK_SET);
  std::string bytes;
  while (read_some(memory_.get(), bytes) != ReadResult::Closed) {
  }
  return bytes;
}

GzipFile read_gzip(std::string_view bytes) { return open_gzip(memory_file(bytes), "rb"); }

}  // namespace muster

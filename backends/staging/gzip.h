// zlib's gzip streams, over files in memory.
#pragma once

#include <zlib.h>

#include <memory>

#include "common/os/fd.h"

namespace muster {

using GzipFile = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

class GzipWriter {
 public:
  GzipWriter();

  void write(std::string_view bytes);
  // Compressed, less what has yet to be flushed.
  [[nodiscard]] std::int64_t size() const { return gzoffset(gzip_.get()); }
  std::string finish();

 private:
  Fd memory_;
  GzipFile gzip_;
};

GzipFile read_gzip(std::string_view bytes);

}  // namespace muster

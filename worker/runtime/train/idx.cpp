#include "idx.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

namespace muster::runtime {
namespace {

constexpr std::uint8_t kUnsignedByteType = 0x08;
constexpr std::size_t kChunkBytes = 1 << 20;
constexpr const char* kReplaceIt = "download or copy it again";

// zlib passes a file that is not gzipped through as it is.
class Source {
 public:
  explicit Source(std::filesystem::path file)
      : file_(std::move(file)), stream_(gzopen(file_.c_str(), "rbe"), gzclose) {
    if (!stream_) throw_unreadable();
  }

  // Grows as bytes arrive, so a damaged header cannot make it allocate more than the file holds.
  std::vector<std::uint8_t> read_up_to(std::size_t count) {
    std::vector<std::uint8_t> bytes;
    while (bytes.size() < count) {
      const std::size_t have = bytes.size();
      const std::size_t wanted = std::min(count - have, kChunkBytes);
      bytes.resize(have + wanted);
      const int got = gzread(stream_.get(), bytes.data() + have, static_cast<unsigned>(wanted));
      if (got < 0 && status() == Z_ERRNO) throw_unreadable();
      if (got < 0) throw DataError(file_, "its gzip data is damaged", kReplaceIt);
      bytes.resize(have + static_cast<std::size_t>(got));
      if (got == 0) break;
    }
    return bytes;
  }

  std::vector<std::uint8_t> read_exactly(std::size_t count, const std::string& part) {
    auto bytes = read_up_to(count);
    if (bytes.size() < count) {
      throw DataError(file_,
                      "truncated after " + std::to_string(bytes.size()) + " of " +
                          std::to_string(count) + " bytes of " + part,
                      kReplaceIt);
    }
    return bytes;
  }

  // Reading to the end is also what makes zlib verify the checksum.
  void expect_end() {
    if (!read_up_to(1).empty()) {
      throw DataError(file_, "longer than its header says", kReplaceIt);
    }
    if (status() == Z_BUF_ERROR) throw DataError(file_, "truncated in its checksum", kReplaceIt);
  }

 private:
  int status() {
    int code = Z_OK;
    gzerror(stream_.get(), &code);
    return code;
  }

  [[noreturn]] void throw_unreadable() const {
    throw DataError(file_, std::strerror(errno), "check that it is a file that you can read");
  }

  std::filesystem::path file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> stream_;
};

}  // namespace

IdxArray read_idx(const std::filesystem::path& file) {
  Source source(file);
  const auto magic = source.read_exactly(4, "header");
  if (magic[0] != 0 || magic[1] != 0 || magic[2] != kUnsignedByteType) {
    throw DataError(file, "not an IDX file of unsigned bytes", "use data in MNIST's format");
  }

  IdxArray array;
  std::size_t total = 1;
  for (int dimension = 0; dimension < magic[3]; ++dimension) {
    std::size_t extent = 0;
    for (const std::uint8_t byte : source.read_exactly(4, "a dimension")) {
      extent = extent << 8 | byte;
    }
    if (__builtin_mul_overflow(total, extent, &total)) {
      throw DataError(file, "its header gives an impossible size", kReplaceIt);
    }
    array.shape.push_back(extent);
  }
  array.values = source.read_exactly(total, "data");
  source.expect_end();
  return array;
}

}  // namespace muster::runtime

#include "train/idx.h"

#include <sys/mman.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "storage/file_error.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::uint8_t kUnsignedByteType = 0x08;
constexpr std::size_t kChunkBytes = 1 << 30;
constexpr std::size_t kBestGzipRatio = 1032;

void check_length(const fs::path& file, std::size_t has, std::size_t needs, const char* part) {
  if (has > needs) throw FileError(file, "longer than its header says", kCopyItAgain);
  if (has == needs) return;
  throw FileError(file,
                  "truncated after " + std::to_string(has) + " of " + std::to_string(needs) +
                      " bytes of " + part,
                  kCopyItAgain);
}

// zlib passes a file that is not gzipped through as it is.
class Source {
 public:
  explicit Source(fs::path file)
      : file_(std::move(file)), stream_(gzopen(file_.c_str(), "rbe"), gzclose) {
    if (!stream_) throw_unreadable();
    gzbuffer(stream_.get(), 1 << 16);
  }

  [[nodiscard]] bool is_gzipped() const { return gzdirect(stream_.get()) == 0; }

  std::array<std::uint8_t, 4> read_word(const char* part) {
    std::array<std::uint8_t, 4> word{};
    check_length(file_, read_up_to(reinterpret_cast<char*>(word.data()), 4), 4, part);
    return word;
  }

  // Memory is used only as bytes arrive, so a damaged header cannot exhaust it.
  SharedBytes read_rest(std::size_t expected, std::size_t file_bytes) {
    // Asking for one more is also what makes zlib verify the checksum.
    const std::size_t room = std::min(expected, file_bytes * kBestGzipRatio) + 1;
    void* start = ::mmap(nullptr, room, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
      throw FileError(file_, "too large to unpack in memory", "gunzip it, so that it is mapped");
    }
    const std::shared_ptr<void> owner(start, [room](void* held) { ::munmap(held, room); });
    ::madvise(start, room, MADV_HUGEPAGE);
    check_length(file_, read_up_to(static_cast<char*>(start), room), expected, "data");
    if (status() == Z_BUF_ERROR) throw FileError(file_, "truncated in its checksum", kCopyItAgain);
    return {.view = {static_cast<const char*>(start), expected}, .owner = owner};
  }

 private:
  std::size_t read_up_to(char* into, std::size_t count) {
    std::size_t have = 0;
    while (have < count) {
      const auto wanted = static_cast<unsigned>(std::min(count - have, kChunkBytes));
      const int got = gzread(stream_.get(), into + have, wanted);
      if (got < 0 && status() == Z_ERRNO) throw_unreadable();
      if (got < 0) throw FileError(file_, "its gzip data is damaged", kCopyItAgain);
      if (got == 0) break;
      have += static_cast<std::size_t>(got);
    }
    return have;
  }

  int status() {
    int code = Z_OK;
    gzerror(stream_.get(), &code);
    return code;
  }

  [[noreturn]] void throw_unreadable() const {
    throw FileError(file_, std::strerror(errno), "check that it is a file that you can read");
  }

  fs::path file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> stream_;
};

}  // namespace

IdxFile open_idx(const fs::path& file) {
  SharedBytes mapped = map_file(file);
  const auto source = std::make_shared<Source>(file);
  const auto magic = source->read_word("header");
  if (magic[0] != 0 || magic[1] != 0 || magic[2] != kUnsignedByteType) {
    throw FileError(file, "not an IDX file of unsigned bytes", "use data in MNIST's format");
  }

  Shape shape;
  std::int64_t total = 1;
  for (int dimension = 0; dimension < magic[3]; ++dimension) {
    std::int64_t extent = 0;
    for (const std::uint8_t byte : source->read_word("a dimension")) extent = extent << 8 | byte;
    if (__builtin_mul_overflow(total, extent, &total)) {
      throw FileError(file, "its header gives an impossible size", kCopyItAgain);
    }
    shape.push_back(extent);
  }

  const auto expected = static_cast<std::size_t>(total);
  if (source->is_gzipped()) {
    return {shape, [=, size = mapped.view.size()] { return source->read_rest(expected, size); }};
  }
  mapped.view.remove_prefix(4 * (1 + shape.size()));
  check_length(file, mapped.view.size(), expected, "data");
  return {shape, [mapped] { return mapped; }};
}

}  // namespace muster::runtime

#include "backends/staging/archive.h"

#include <fcntl.h>

#include <algorithm>

#include "common/error.h"

namespace muster {
namespace {

constexpr const char* kFolderEntry = "folder";
constexpr const char* kLinkEntry = "link";
constexpr const char* kProgramEntry = "program";
constexpr const char* kFileEntry = "file";

const char* kind_of_entry(const PackedFile& file) {
  if (file.kind == PackedFile::Kind::Folder) return kFolderEntry;
  if (file.kind == PackedFile::Kind::Link) return kLinkEntry;
  return file.executable ? kProgramEntry : kFileEntry;
}

Error damaged_archive() {
  return {ErrorKind::Usage, "the archive of the job's code is damaged", "submit the job again"};
}

std::string read_field(gzFile gzip) {
  std::string field;
  for (int letter = gzgetc(gzip); letter > 0; letter = gzgetc(gzip))
    field.push_back(static_cast<char>(letter));
  return field;
}

void read_content(gzFile gzip, std::int64_t size,
                  const std::function<void(std::string_view)>& take) {
  std::string piece(std::min<std::int64_t>(size, 1 << 20), '\0');
  while (size > 0) {
    const auto wanted = static_cast<unsigned>(std::min<std::int64_t>(size, std::ssize(piece)));
    const int got = gzread(gzip, piece.data(), wanted);
    if (got <= 0) throw damaged_archive();
    take(std::string_view(piece).substr(0, got));
    size -= got;
  }
}

void unpack_file(gzFile gzip, std::int64_t size, const fs::path& path, mode_t mode) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) throw system_error("create " + path.string());
  read_content(gzip, size, [&](std::string_view piece) {
    if (!write_all(file.get(), piece)) throw system_error("write " + path.string());
  });
}

}  // namespace

void add_to_archive(GzipWriter& archive, const PackedFile& file, std::string_view content) {
  archive.write(
      join({kind_of_entry(file), std::to_string(content.size()), file.path, ""}, {"\0", 1}));
  archive.write(content);
}

void unpack_archive(std::string_view archive, const fs::path& root) {
  const GzipFile gzip = read_gzip(archive);
  if (gzdirect(gzip.get()) != 0) throw damaged_archive();
  // They are made last, so that no file is written through one.
  std::map<fs::path, std::string> links;
  for (std::string kind; !(kind = read_field(gzip.get())).empty();) {
    const std::int64_t size = parse_integer(read_field(gzip.get())).value_or(-1);
    const fs::path place = read_field(gzip.get());
    if (size < 0 || place.empty() || !stays_inside(place)) throw damaged_archive();
    const fs::path path = root / place;
    fs::create_directories(kind == kFolderEntry ? path : path.parent_path());
    if (kind == kLinkEntry) {
      read_content(gzip.get(), size, [&](std::string_view piece) { links[path] += piece; });
    } else if (kind != kFolderEntry) {
      unpack_file(gzip.get(), size, path, kind == kProgramEntry ? 0777 : 0666);
    }
  }
  // By now zlib has compared the checksum, or has missed it.
  int error = Z_OK;
  gzerror(gzip.get(), &error);
  if (error != Z_OK || gzeof(gzip.get()) == 0) throw damaged_archive();
  for (const auto& [path, target] : links) fs::create_symlink(target, path);
}

}  // namespace muster

#include "common/text/encoding.h"

#include "common/doc/problem.h"
#include "common/text/text.h"

namespace muster {
namespace {

void append_utf8(char32_t code, std::string& out) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const unsigned lead = more == 0 ? 0 : 0xFF80U >> more;
  out += static_cast<char>(lead | (code >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

// A lone surrogate or an odd last byte comes out as bad UTF-8, which is then reported in place.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return 0;
    const auto a = static_cast<unsigned char>(bytes[at]);
    const auto b = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? a << 8 | b : b << 8 | a;
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    append_utf8(code, text);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return from_utf16(bytes, true);
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return from_utf16(bytes, false);
  return std::string(bytes);
}

}  // namespace

std::string normalise_text(std::string_view bytes, const SourcePosition& file) {
  std::string text = replace_all(replace_all(to_utf8(bytes), "\r\n", "\n"), "\r", "\n");
  while (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  SourcePosition at{file.source, 1, 1};
  for (std::string_view rest = text; !rest.empty();) {
    const auto byte = static_cast<unsigned char>(rest[0]);
    const std::size_t length = utf8_length(rest);
    if (length == 0 || (byte < ' ' && byte != '\n' && byte != '\t')) {
      throw InvalidDocument(
          {{"", formatted("byte 0x{:02X} is not UTF-8 text", byte), "save the file as UTF-8", at}});
    }
    at.line += byte == '\n' ? 1 : 0;
    at.column = byte == '\n' ? 1 : at.column + 1;
    rest.remove_prefix(length);
  }
  return text;
}

}  // namespace muster

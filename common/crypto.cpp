#include "common/crypto.h"

// OpenSSL's newer interface would bring its provider machinery, megabytes and dlopen, into the
// static agent.
#define OPENSSL_API_COMPAT 10101
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include <array>
#include <initializer_list>

#include "common/error.h"
#include "common/text.h"

namespace muster {
namespace {

std::string digest(std::initializer_list<std::string_view> parts) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (const auto part : parts) SHA256_Update(&context, part.data(), part.size());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
  SHA256_Final(bytes.data(), &context);
  return {bytes.begin(), bytes.end()};
}

std::string hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += formatted("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

}  // namespace

std::string random_name(std::size_t length) {
  constexpr std::string_view kAlphabet = "bcdfghjkmnpqrstvwxz23456789";
  std::string name(length, '\0');
  if (getrandom(name.data(), length, 0) != static_cast<ssize_t>(length)) {
    throw system_error("get random bytes");
  }
  for (char& c : name) c = kAlphabet[static_cast<unsigned char>(c) % kAlphabet.size()];
  return name;
}

std::string sha256(std::string_view data) { return hex(digest({data})); }

std::string hmac_sha256(std::string_view key, std::string_view message) {
  std::string inner = key.size() > SHA256_CBLOCK ? digest({key}) : std::string(key);
  inner.resize(SHA256_CBLOCK);
  std::string outer = inner;
  for (char& c : inner) c ^= 0x36;
  for (char& c : outer) c ^= 0x5c;
  return hex(digest({outer, digest({inner, message})}));
}

bool same_secret(std::string_view a, std::string_view b) {
  return CRYPTO_memcmp(digest({a}).data(), digest({b}).data(), SHA256_DIGEST_LENGTH) == 0;
}

std::string decode_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  unsigned bits = 0;
  int count = 0;
  for (const char c : text) {
    const auto digit = kDigits.find(c);
    if (digit == std::string_view::npos) continue;
    bits = bits << 6 | static_cast<unsigned>(digit);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

}  // namespace muster

#include "common/crypto.h"

// OpenSSL's newer interface would bring its provider machinery, megabytes and dlopen, into the
// static agent.
#define OPENSSL_API_COMPAT 10101
#include <openssl/aes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/modes.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <initializer_list>
#include <memory>

#include "common/error.h"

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
  boost::algorithm::hex_lower(bytes, std::back_inserter(text));
  return text;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (getrandom(bytes.data(), count, 0) != static_cast<ssize_t>(count))
    throw system_error("get random bytes");
  return bytes;
}

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string apply_key_stream(std::string_view key, std::string counter, std::string text) {
  std::string own_key = digest({hmac_sha256(key, "encryption")});
  AES_KEY schedule;
  AES_set_encrypt_key(bytes_of(own_key), 256, &schedule);
  std::string block(AES_BLOCK_SIZE, '\0');
  unsigned used = 0;
  CRYPTO_ctr128_encrypt(bytes_of(text), bytes_of(text), text.size(), &schedule, bytes_of(counter),
                        bytes_of(block), &used, [](const auto* in, auto* out, const void* with) {
                          AES_encrypt(in, out, static_cast<const AES_KEY*>(with));
                        });
  return text;
}

}  // namespace

std::string random_name(std::size_t length) {
  constexpr std::string_view kAlphabet = "bcdfghjkmnpqrstvwxz23456789";
  std::string name = random_bytes(length);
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

std::string encrypt(std::string_view key, std::string_view text) {
  const std::string start = random_bytes(AES_BLOCK_SIZE);
  return start + apply_key_stream(key, start, std::string(text));
}

std::string decrypt(std::string_view key, std::string_view bytes) {
  if (bytes.size() < AES_BLOCK_SIZE) return {};
  return apply_key_stream(key, std::string(bytes.substr(0, AES_BLOCK_SIZE)),
                          std::string(bytes.substr(AES_BLOCK_SIZE)));
}

bool same_secret(std::string_view a, std::string_view b) {
  return CRYPTO_memcmp(digest({a}).data(), digest({b}).data(), SHA256_DIGEST_LENGTH) == 0;
}

std::string encode_base64(std::string bytes) {
  std::string text(EVP_ENCODE_LENGTH(bytes.size()), '\0');
  text.resize(EVP_EncodeBlock(bytes_of(text), bytes_of(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::string decode_base64(std::string text) {
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> context(EVP_ENCODE_CTX_new(),
                                                                           EVP_ENCODE_CTX_free);
  std::string bytes(text.size(), '\0');
  int size = 0;
  EVP_DecodeUpdate(context.get(), bytes_of(bytes), &size, bytes_of(text),
                   static_cast<int>(text.size()));
  bytes.resize(size);
  return bytes;
}

}  // namespace muster

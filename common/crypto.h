#pragma once

#include <string>
#include <string_view>

namespace muster {

// Lowercase consonants and digits from the kernel's generator: 4.7 bits each, and never a word.
std::string random_name(std::size_t length);
inline std::string random_token() { return random_name(40); }

// In hexadecimal.
std::string sha256(std::string_view data);
std::string hmac_sha256(std::string_view key, std::string_view message);

// AES-256 in counter mode, with a random start. It hides a text, and a signature must vouch for it.
std::string encrypt(std::string_view key, std::string_view text);
std::string decrypt(std::string_view key, std::string_view bytes);

// Takes the same time wherever the two differ.
bool same_secret(std::string_view a, std::string_view b);

std::string encode_base64(std::string bytes);
// Skips line breaks and spaces.
std::string decode_base64(std::string text);

}  // namespace muster

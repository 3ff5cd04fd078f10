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

// Takes the same time wherever the two differ.
bool same_secret(std::string_view a, std::string_view b);

// Skips whatever is not of its alphabet, such as line breaks and padding.
std::string decode_base64(std::string_view text);

}  // namespace muster

// Proof that a message comes from a holder of a key, over plain HTTP, without sending the key.
#pragma once

#include <string_view>

#include "common/http/message.h"

namespace muster {

void sign(HttpRequest& request, std::string_view key);
bool is_signed(const HttpRequest& request, std::string_view key);
// The same proof for the method, the target and the body's length, before the body has been read.
bool has_signed_head(const HttpRequest& head, std::string_view key);

// A response's signature covers its request's, which is unique, so it cannot be replayed.
void sign(HttpResponse& response, const HttpRequest& request, std::string_view key);
bool is_signed(const HttpResponse& response, const HttpRequest& request, std::string_view key);

}  // namespace muster

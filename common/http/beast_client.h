#pragma once

#include "common/http/client.h"
#include "common/http/wire.h"

namespace muster {

// Beast's client, whatever the URL's scheme. Unless `longest_pause` is zero, a body that is
// streamed may not pause longer. With a proxy, `make_wire` gets a socket to that.
std::unique_ptr<HttpClient> make_client_over(WireMaker make_wire, const Url& server,
                                             Duration timeout, Duration longest_pause,
                                             const std::optional<Endpoint>& proxy = {});

}  // namespace muster

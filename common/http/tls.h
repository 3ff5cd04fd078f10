// TLS 1.2 and later, from OpenSSL. The static agent cannot link it.
#pragma once

#include <string>

#include "common/http/client.h"
#include "common/http/wire.h"

namespace muster {

// For HttpServerOptions::tls, from files in PEM, which are read again when they change. Throws
// ErrorKind::Usage if they cannot be used.
WireMaker tls_server(const std::string& certificate_file, const std::string& key_file);

// As make_tls_client, but always Beast's, which reads no faster than its sink takes.
std::unique_ptr<HttpClient> make_streaming_client(const Url& server, Duration timeout,
                                                  const TlsOptions& tls, Duration longest_pause);

// As that, for requests that hold secrets. Plain HTTP goes over make_private_wire.
std::unique_ptr<HttpClient> make_private_client(const Url& server, Duration timeout,
                                                const TlsOptions& tls, Duration longest_pause);

}  // namespace muster

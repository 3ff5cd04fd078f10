#include "common/http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "common/command_line.h"
#include "common/error.h"
#include "common/http/beast_client.h"
#include "common/http/private_wire.h"
#include "common/os/environment.h"
#include "common/os/files.h"

namespace muster {
namespace {

using enum Transfer::Outcome;
using Context = std::shared_ptr<SSL_CTX>;
using Text = std::unique_ptr<BIO, decltype(&BIO_free)>;

constexpr std::size_t kLargestPem = 1 << 20;

std::string last_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason was given";
}

Text reader_of(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

std::vector<std::shared_ptr<X509>> certificates_in(const std::string& pem) {
  std::vector<std::shared_ptr<X509>> found;
  const Text text = reader_of(pem);
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr))
    found.emplace_back(next, X509_free);
  ERR_clear_error();
  return found;
}

Context new_context(const SSL_METHOD* method) {
  Context context(SSL_CTX_new(method), SSL_CTX_free);
  if (!context) throw Error(ErrorKind::System, "cannot set up TLS: " + last_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);  // HTTP has its own framing.
#endif
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

// Returns what is wrong with them, if anything is.
std::string present(SSL_CTX* context, const std::string& chain_pem, const std::string& key_pem) {
  const auto chain = certificates_in(chain_pem);
  if (chain.empty()) return "there is no certificate in PEM";
  if (SSL_CTX_use_certificate(context, chain[0].get()) != 1) return last_error();
  for (std::size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  // Left to itself, OpenSSL would ask the terminal for a passphrase.
  pem_password_cb* const none = [](char*, int, int, void*) { return -1; };
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(key_pem).get(), nullptr, none, nullptr), EVP_PKEY_free);
  if (!key) return "there is no key in PEM without a passphrase";
  const bool match =
      SSL_CTX_use_PrivateKey(context, key.get()) == 1 && SSL_CTX_check_private_key(context) == 1;
  return match ? "" : "the key is not the certificate's";
}

class TlsWire : public Wire {
 public:
  TlsWire(SSL_CTX* context, std::unique_ptr<Wire> socket)
      : socket_(std::move(socket)), session_(SSL_new(context), SSL_free) {
    BIO* below = session_ ? BIO_new(over_a_wire()) : nullptr;
    if (below == nullptr) throw Error(ErrorKind::System, "cannot set up TLS: " + last_error());
    BIO_set_data(below, this);
    BIO_set_init(below, 1);
    SSL_set_bio(session(), below, below);
  }

  [[nodiscard]] SSL* session() const { return session_.get(); }

  Transfer read(std::span<char> into) override {
    ERR_clear_error();
    return outcome_of(SSL_read(session(), into.data(), static_cast<int>(into.size())));
  }

  Transfer write(std::string_view data) override {
    if (data.empty()) return {};
    ERR_clear_error();
    const auto size = static_cast<int>(std::min<std::size_t>(data.size(), INT_MAX));
    return outcome_of(SSL_write(session(), data.data(), size));
  }

  void finish() override { SSL_shutdown(session()); }

 private:
  // OpenSSL's own socket layer would raise SIGPIPE.
  static const BIO_METHOD* over_a_wire() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire");
      BIO_meth_set_read(made, [](BIO* bio, char* into, int size) {
        return pass_up(bio, owner(bio).socket_->read({into, static_cast<std::size_t>(size)}));
      });
      BIO_meth_set_write(made, [](BIO* bio, const char* data, int size) {
        return pass_up(bio, owner(bio).socket_->write({data, static_cast<std::size_t>(size)}));
      });
      BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
        return command == BIO_CTRL_FLUSH ? 1 : 0;
      });
      return made;
    }();
    return method;
  }

  static TlsWire& owner(BIO* bio) { return *static_cast<TlsWire*>(BIO_get_data(bio)); }

  static int pass_up(BIO* bio, const Transfer& done) {
    owner(bio).last_ = done;
    BIO_clear_retry_flags(bio);
    if (done.outcome == AwaitReadable) BIO_set_retry_read(bio);
    if (done.outcome == AwaitWritable) BIO_set_retry_write(bio);
    return done.outcome == Moved ? static_cast<int>(done.bytes) : -1;
  }

  [[nodiscard]] Transfer outcome_of(int result) const {
    switch (SSL_get_error(session(), result)) {
      case SSL_ERROR_NONE: return {Moved, static_cast<std::size_t>(result)};
      case SSL_ERROR_WANT_READ: return {AwaitReadable};
      case SSL_ERROR_WANT_WRITE: return {AwaitWritable};
      case SSL_ERROR_ZERO_RETURN: return {Closed};
      default: break;
    }
    if (last_.outcome == Closed) return last_;
    const long verdict = SSL_get_verify_result(session());
    if (verdict != X509_V_OK && SSL_get_verify_mode(session()) != SSL_VERIFY_NONE) {
      throw Error(ErrorKind::Forbidden, formatted("the server's certificate is not trusted: {}",
                                                  X509_verify_cert_error_string(verdict)));
    }
    throw Error(ErrorKind::Unavailable, "TLS failed: " + last_error(),
                "check that the server speaks TLS, or use an http:// URL");
  }

  std::unique_ptr<Wire> socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> session_;
  Transfer last_;
};

// Certificates are renewed under a running server.
class ServerIdentity {
 public:
  ServerIdentity(std::string certificate_file, std::string key_file)
      : files_{std::move(certificate_file), std::move(key_file)} {
    load();
  }

  SSL_CTX* current() {
    try {
      if (changed_at() != loaded_) load();
    } catch (const Error& error) {
      print_error(formatted("muster: keeping the earlier certificate: {}\n", error.what()));
    }
    return context_.get();
  }

 private:
  using Times = std::pair<fs::file_time_type, fs::file_time_type>;

  [[nodiscard]] Times changed_at() const {
    std::error_code missing;
    return {fs::last_write_time(files_.first, missing),
            fs::last_write_time(files_.second, missing)};
  }

  void load() {
    loaded_ = changed_at();
    const auto content = [](const std::string& file) {
      if (auto pem = read_file(file, kLargestPem)) return std::move(*pem);
      throw Error(ErrorKind::Usage, file + " does not exist", "name a file in PEM");
    };
    Context fresh = new_context(TLS_server_method());
    const std::string fault = present(fresh.get(), content(files_.first), content(files_.second));
    if (!fault.empty()) {
      throw Error(
          ErrorKind::Usage,
          formatted("cannot serve TLS with {} and {}: {}", files_.first, files_.second, fault),
          "give the server's certificate, followed by any intermediate ones, and its key");
    }
    context_ = std::move(fresh);
  }

  std::pair<std::string, std::string> files_;
  Times loaded_;
  Context context_;
};

void trust_the_system(SSL_CTX* context) {
  SSL_CTX_set_default_verify_paths(context);
  if (setting("SSL_CERT_FILE") || setting("SSL_CERT_DIR") || is_folder(X509_get_default_cert_dir()))
    return;
  // A packaged muster brings its own OpenSSL, which looks where another distribution keeps them.
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt",
                             "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (SSL_CTX_load_verify_locations(context, bundle, nullptr) == 1) break;
  }
  ERR_clear_error();
}

Context client_context(const TlsOptions& tls) {
  Context context = new_context(TLS_client_method());
  SSL_CTX_set_verify(context.get(), tls.insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  if (tls.authority.empty()) trust_the_system(context.get());
  for (const auto& authority : certificates_in(tls.authority))
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
  if (tls.certificate.empty()) return context;
  if (const auto fault = present(context.get(), tls.certificate, tls.key); !fault.empty())
    throw Error(ErrorKind::Usage, "the client certificate cannot be used: " + fault);
  return context;
}

std::unique_ptr<Wire> client_wire(SSL_CTX* context, const std::string& host,
                                  std::unique_ptr<Wire> below) {
  auto wire = std::make_unique<TlsWire>(context, std::move(below));
  SSL* session = wire->session();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
    if (SSL_set1_host(session, host.c_str()) != 1)
      throw Error(ErrorKind::Usage, host + " is not a name that a certificate can have");
    SSL_set_tlsext_host_name(session, host.c_str());
  }
  SSL_set_connect_state(session);
  return wire;
}

}  // namespace

WireMaker tls_server(const std::string& certificate_file, const std::string& key_file) {
  return [identity = std::make_shared<ServerIdentity>(certificate_file, key_file)](int socket) {
    auto wire = std::make_unique<TlsWire>(identity->current(), make_plain_wire(socket));
    SSL_set_accept_state(wire->session());
    return wire;
  };
}

std::unique_ptr<HttpClient> make_streaming_client(const Url& server, Duration timeout,
                                                  const TlsOptions& tls, Duration longest_pause) {
  if (server.scheme == "http")
    return make_client_over(make_plain_wire, server, timeout, longest_pause);
  const std::optional<Proxy> proxy = tls.proxy_to(server);
  // A proxy is no part of the cluster, so the system's authorities vouch for it.
  const Context for_proxy = proxy && proxy->scheme == "https" ? client_context({}) : nullptr;
  const std::string name = tls.server_name.empty() ? server.endpoint.host : tls.server_name;
  const WireMaker secure = [=, context = client_context(tls)](int socket) {
    std::unique_ptr<Wire> wire = make_plain_wire(socket);
    if (for_proxy) wire = client_wire(for_proxy.get(), proxy->endpoint.host, std::move(wire));
    if (proxy) open_tunnel(*proxy, server.endpoint, *wire, socket, timeout);
    return client_wire(context.get(), name, std::move(wire));
  };
  return make_client_over(secure, server, timeout, longest_pause,
                          proxy ? std::optional(proxy->endpoint) : std::nullopt);
}

std::unique_ptr<HttpClient> make_private_client(const Url& server, Duration timeout,
                                                const TlsOptions& tls, Duration longest_pause) {
  return server.scheme == "http"
             ? make_client_over(make_private_wire, server, timeout, longest_pause)
             : make_streaming_client(server, timeout, tls, longest_pause);
}

}  // namespace muster

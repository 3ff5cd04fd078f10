// The only file that knows cpprestsdk, which is archived upstream.
#include "common/error.h"
#include "common/http/client.h"
#include "common/http/tls.h"

#ifdef MUSTER_HAVE_CPPREST
#include <cpprest/http_client.h>
#include <pplx/threadpool.h>

#include <future>
#include <mutex>

namespace muster {
namespace {

namespace rest = web::http;

void trust_only(const std::string& authority, SSL_CTX* context) {
  // Adding to the store would leave the system's authorities trusted.
  X509_STORE* store = X509_STORE_new();
  BIO* text = BIO_new_mem_buf(authority.data(), static_cast<int>(authority.size()));
  while (X509* certificate = PEM_read_bio_X509(text, nullptr, nullptr, nullptr)) {
    X509_STORE_add_cert(store, certificate);
    X509_free(certificate);
  }
  BIO_free(text);
  ERR_clear_error();
  SSL_CTX_set_cert_store(context, store);
}

void configure(const TlsOptions& tls, boost::asio::ssl::context& context) {
  if (!tls.authority.empty()) trust_only(tls.authority, context.native_handle());
  if (tls.certificate.empty()) return;
  // An exception here would be on one of cpprestsdk's threads. The server refuses us instead.
  boost::system::error_code unusable;
  context.use_certificate_chain(boost::asio::buffer(tls.certificate), unusable);
  context.use_private_key(boost::asio::buffer(tls.key), boost::asio::ssl::context::pem, unusable);
}

// cpprestsdk's own time-out would also end a stream that is merely quiet, so ours is kept apart.
rest::client::http_client_config patient_config(const TlsOptions& tls) {
  rest::client::http_client_config config;
  config.set_timeout(24h * 365);
  config.set_max_redirects(0);  // It would forward Authorization.
  config.set_validate_certificates(!tls.insecure);
  config.set_ssl_context_callback(
      [tls](boost::asio::ssl::context& context) { configure(tls, context); });
  return config;
}

class CpprestClient : public HttpClient {
 public:
  CpprestClient(const Url& server, Duration timeout, const TlsOptions& tls, Duration longest_pause)
      : server_(server),
        timeout_(timeout),
        longest_pause_(longest_pause > 0s ? longest_pause : 24h * 365),
        client_(server.text(), patient_config(tls)) {}

  HttpResponse send(const HttpRequest& request, const BodySink& sink) override {
    const pplx::cancellation_token_source hang_up;
    try {
      const auto answer = exchange(request, hang_up.get_token());
      HttpResponse response{.status = answer.status_code()};
      for (const auto& [name, value] : answer.headers()) response.headers[lowercase(name)] = value;
      const auto complete = observe(answer.content_ready());
      const bool streaming = sink && response.ok();
      const BodySink collect = [&](std::string_view piece) {
        response.body += piece;
        return true;
      };
      if (read_body(answer, streaming ? sink : collect, streaming ? longest_pause_ : timeout_)) {
        complete.get();
      } else {
        hang_up.cancel();
      }
      return response;
    } catch (const rest::http_exception& error) {
      hang_up.cancel();
      throw Error(ErrorKind::Unavailable,
                  formatted("no answer from {}: {}", server_.endpoint.text(), cause_of(error)));
    } catch (...) {
      hang_up.cancel();
      throw;
    }
  }

 private:
  static std::string cause_of(const rest::http_exception& error) {
    // cpprestsdk reports both with the same code.
    if (error.error_code().value() == EHOSTUNREACH)
      return "Connection refused, or no route to host";
    if (contains(error.what(), "SSL handshake"))
      return "the TLS handshake failed; is its certificate from the authority that we trust?";
    return error.error_code() ? error.error_code().message() : error.what();
  }

  // The server may have closed a pooled connection. A request that could not be written has had no
  // effect, so it is safe to send again.
  rest::http_response exchange(const HttpRequest& request, const pplx::cancellation_token& token) {
    for (int tries_left = 4;; --tries_left) {
      try {
        return await(client_.request(translate(request), token), timeout_);
      } catch (const rest::http_exception& error) {
        if (tries_left == 0 || !contains(error.what(), "Failed to write request")) throw;
      }
    }
  }

  static rest::http_request translate(const HttpRequest& request) {
    rest::http_request message(request.method);
    message.set_request_uri(request.target);
    // As bytes: given a string, cpprestsdk makes a cast whose behaviour is undefined.
    const std::string& body = request.body;
    if (!body.empty()) message.set_body(std::vector<unsigned char>(body.begin(), body.end()));
    for (const auto& [name, value] : request.headers) message.headers()[name] = value;
    return message;
  }

  // A task whose exception nobody looks at aborts the process, so every task goes through here.
  template <class T>
  static std::shared_future<T> observe(const pplx::task<T>& task) {
    auto promise = std::make_shared<std::promise<T>>();
    task.then([promise](const pplx::task<T>& done) {
      try {
        promise->set_value(done.get());
      } catch (...) {
        promise->set_exception(std::current_exception());
      }
    });
    return promise->get_future().share();
  }

  template <class T>
  static T await(const pplx::task<T>& task, Duration timeout) {
    const auto result = observe(task);
    if (result.wait_for(timeout) != std::future_status::ready) {
      throw rest::http_exception(ETIMEDOUT, std::system_category());
    }
    return result.get();
  }

  // False if the sink hung up. getn() waits until it can fill its buffer, so one byte is awaited
  // and then whatever has arrived is taken.
  static bool read_body(const rest::http_response& answer, const BodySink& sink, Duration timeout) {
    auto buffer = answer.body().streambuf();
    while (await(buffer.getc(), timeout) != std::char_traits<char>::eof()) {
      std::string piece(std::clamp<std::size_t>(buffer.in_avail(), 1, 65536), '\0');
      piece.resize(
          await(buffer.getn(reinterpret_cast<uint8_t*>(piece.data()), piece.size()), timeout));
      if (!sink(piece)) return false;
    }
    return true;
  }

  Url server_;
  Duration timeout_;
  Duration longest_pause_;
  rest::client::http_client client_;
};

}  // namespace
}  // namespace muster
#endif

namespace muster {

std::unique_ptr<HttpClient> make_tls_client(const Url& server, Duration timeout,
                                            const TlsOptions& tls, Duration longest_pause) {
#ifdef MUSTER_HAVE_CPPREST
  const bool ipv6_literal = contains(server.endpoint.host, ":");
  if (!ipv6_literal && tls.server_name.empty() && !tls.proxy_to(server)) {
    // Left to itself it starts 40 threads, and nothing of ours blocks on them.
    static std::once_flag started;
    std::call_once(started, [] { crossplat::threadpool::initialize_with_threads(2); });
    return std::make_unique<CpprestClient>(server, timeout, tls, longest_pause);
  }
#endif
  return make_streaming_client(server, timeout, tls, longest_pause);
}

}  // namespace muster

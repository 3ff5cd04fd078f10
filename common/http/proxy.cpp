#include "common/http/proxy.h"

#include <arpa/inet.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "common/crypto.h"
#include "common/error.h"

namespace muster {
namespace {

using namespace std::string_literals;

constexpr std::size_t kLongestAnswer = 16384;

// Four bytes or sixteen. Empty for a name.
std::string address_bytes(const std::string& host) {
  std::array<char, 16> bytes{};
  if (inet_pton(AF_INET, host.c_str(), bytes.data()) == 1) return {bytes.data(), 4};
  return {bytes.data(), inet_pton(AF_INET6, host.c_str(), bytes.data()) == 1 ? 16U : 0U};
}

bool is_in_network(const std::string& host, std::string_view network) {
  const Strings parts = split(network, '/');
  const std::string address = address_bytes(host), base = address_bytes(parts.at(0));
  const std::int64_t all = std::ssize(base) * 8;
  const std::int64_t bits = parts.size() > 1 ? parse_integer(parts[1]).value_or(all) : all;
  if (address.empty() || address.size() != base.size()) return false;
  for (std::int64_t bit = 0; bit < std::min(bits, all); ++bit) {
    if (((address[bit / 8] ^ base[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

bool is_exempt(const Endpoint& server, std::string_view entry) {
  const std::string host = lowercase(server.host), port = formatted(":{}", server.port);
  if (entry.empty()) return false;
  if (entry == "*" || entry == server.text() || is_in_network(host, entry)) return true;
  if (entry.ends_with(port)) entry.remove_suffix(port.size());
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (!address_bytes(host).empty()) return false;
  return entry.starts_with('.') ? host.ends_with(entry)
                                : host == entry || host.ends_with(formatted(".{}", entry));
}

std::string either_case(const Environment& environment, const std::string& name) {
  for (const std::string& spelling : {name, lowercase(name)}) {
    const auto found = environment.find(spelling);
    if (found != environment.end() && !found->second.empty()) return found->second;
  }
  return {};
}

class Handshake {
 public:
  Handshake(const Proxy& proxy, const Endpoint& server, Wire& wire, int socket, Duration timeout)
      : proxy_(proxy), server_(server), wire_(wire), socket_(socket), timeout_(timeout) {}

  void by_connect() {
    std::string request = formatted("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", server_.text());
    if (!proxy_.user.empty()) {
      request += formatted("Proxy-Authorization: Basic {}\r\n",
                           encode_base64(proxy_.user + ":" + proxy_.password));
    }
    send(request + "\r\n");
    // Byte by byte, for what follows is the server's.
    std::string answer;
    while (!answer.ends_with("\r\n\r\n") && answer.size() < kLongestAnswer) answer += receive(1);
    const std::string status = answer.substr(0, answer.find('\r'));
    if (!status.starts_with("HTTP/1.") || status.find(" 2") != 8)
      fail("answered " + shorten(printable(status), 100));
  }

  // RFC 1928 and 1929. The proxy resolves the server's name.
  void by_socks() {
    send(proxy_.user.empty() ? "\5\1\0"s : "\5\2\0\2"s);
    const std::string method = receive(2);
    if (method == "\5\2") {
      send("\1" + with_length(proxy_.user) + with_length(proxy_.password));
      if (receive(2)[1] != 0) fail("refused the user and password");
    } else if (method != "\5\0"s) {
      fail("wants a user and password, or does not speak SOCKS 5");
    }
    send("\5\1\0\3"s + with_length(server_.host) + static_cast<char>(server_.port >> 8) +
         static_cast<char>(server_.port));
    const std::string answer = receive(4);
    if (answer[1] != 0) fail(formatted("answered with SOCKS error {}", int{answer[1]}));
    const char kind = answer[3];  // of the address that it has bound, which a port follows
    receive(2 + (kind == 1 ? 4 : kind == 4 ? 16 : static_cast<unsigned char>(receive(1)[0])));
  }

 private:
  static std::string with_length(const std::string& text) {
    return static_cast<char>(std::min<std::size_t>(text.size(), 255)) + text.substr(0, 255);
  }

  [[noreturn]] void fail(const std::string& how) const {
    throw Error(
        ErrorKind::Unavailable,
        formatted("cannot reach {}: the proxy {} {}", server_.text(), proxy_.endpoint.text(), how),
        "check HTTPS_PROXY or the kubeconfig's `proxy-url`, or name the server in NO_PROXY");
  }

  [[nodiscard]] std::size_t moved_by(const Transfer& done) const {
    using enum Transfer::Outcome;
    if (done.outcome == Moved) return done.bytes;
    if (done.outcome == Closed) fail("hung up");
    const short event = done.outcome == AwaitReadable ? POLLIN : POLLOUT;
    pollfd ready{.fd = socket_, .events = event, .revents = 0};
    if (poll(&ready, 1, static_cast<int>(timeout_.count())) == 0) fail("does not answer");
    return 0;
  }

  void send(std::string_view data) {
    while (!data.empty()) data.remove_prefix(moved_by(wire_.write(data)));
  }

  std::string receive(std::size_t size) {
    std::string data(size, '\0');
    for (std::span<char> rest(data); !rest.empty();)
      rest = rest.subspan(moved_by(wire_.read(rest)));
    return data;
  }

  const Proxy& proxy_;
  const Endpoint& server_;
  Wire& wire_;
  int socket_;
  Duration timeout_;
};

}  // namespace

Proxy Proxy::parse(std::string_view url, std::string_view source) {
  Proxy proxy{.scheme = "http", .endpoint = {}};
  url = trim(url);
  if (const auto end = url.find("://"); end != std::string_view::npos) {
    proxy.scheme = replace_all(lowercase(url.substr(0, end)), "socks5h", "socks5");
    url.remove_prefix(end + 3);
  }
  if (const auto at = url.rfind('@'); at != std::string_view::npos) {
    const auto colon = std::min(url.find(':'), at);
    proxy.user = percent_decode(url.substr(0, colon));
    if (colon < at) proxy.password = percent_decode(url.substr(colon + 1, at - colon - 1));
    url.remove_prefix(at + 1);
  }
  try {
    const std::map<std::string, int> ports{{"http", 80}, {"https", 443}, {"socks5", 1080}};
    proxy.endpoint = Endpoint::parse(url.substr(0, url.find('/')), ports.at(proxy.scheme));
  } catch (const std::exception&) {
    throw Error(ErrorKind::Usage, formatted("{} is not the URL of a proxy", source),
                "write it as http://[USER:PASSWORD@]HOST:PORT, or with https or socks5");
  }
  return proxy;
}

std::optional<Proxy> proxy_from(const Environment& environment, const Endpoint& server) {
  const std::string url = either_case(environment, "HTTPS_PROXY");
  const Strings exempt =
      split("localhost,127.0.0.0/8,::1," + lowercase(either_case(environment, "NO_PROXY")), ',');
  if (url.empty() ||
      std::ranges::any_of(exempt, [&](const auto& it) { return is_exempt(server, trim(it)); }))
    return std::nullopt;
  return Proxy::parse(url, "HTTPS_PROXY");
}

void open_tunnel(const Proxy& proxy, const Endpoint& server, Wire& wire, int socket,
                 Duration timeout) {
  Handshake handshake(proxy, server, wire, socket, timeout);
  if (proxy.scheme == "socks5") return handshake.by_socks();
  handshake.by_connect();
}

}  // namespace muster

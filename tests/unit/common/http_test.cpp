#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "common/http/client.h"
#include "common/http/server.h"
#include "common/http/signature.h"
#include "common/os/files.h"
#include "support/checks.h"

namespace muster {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr Duration kPatience = 60s;
constexpr std::size_t kMaxBody = 1 << 20;

std::unique_ptr<HttpServer> start_server(HttpHandler handler, int port = 0, int workers = 0) {
  return std::make_unique<HttpServer>(HttpServerOptions{{"127.0.0.1", port}, kMaxBody, workers},
                                      std::move(handler));
}

void echo(HttpRequest request, const Respond& respond) {
  request.headers.erase("content-length");
  request.headers.erase("transfer-encoding");
  request.headers["request-line"] = request.method + " " + request.target;
  respond({201, std::move(request.headers), std::move(request.body)});
}

HttpHandler streaming(const BodySource& source) {
  return [source](const HttpRequest&, const Respond& respond) { respond({.stream = source}); };
}

// The local ports of this process's connections to `port`.
std::set<int> connections_to(int port) {
  std::set<int> ports;
  for (const int fd : numbered_entries("/proc/self/fd")) {
    sockaddr_in address{};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (getpeername(fd, generic, &size) != 0 || ntohs(address.sin_port) != port) continue;
    if (getsockname(fd, generic, &size) == 0) ports.insert(ntohs(address.sin_port));
  }
  return ports;
}

std::unique_ptr<HttpClient> make_default_client(const Url& server, Duration timeout) {
  return make_tls_client(server, timeout, {}, 0s);
}

struct Implementation {
  const char* name;
  decltype(&make_beast_client) make;
};

class Client : public testing::TestWithParam<Implementation> {
 protected:
  static std::unique_ptr<HttpClient> connect(int port, Duration timeout = kPatience,
                                             const std::string& prefix = {}) {
    return GetParam().make({"http", {"127.0.0.1", port}, prefix}, timeout);
  }

  static std::string no_answer(int port) {
    return formatted("no answer from 127.0.0.1:{}: ", port);
  }
};

INSTANTIATE_TEST_SUITE_P(Http, Client,
                         testing::Values(Implementation{"Beast", make_beast_client},
                                         Implementation{"Default", make_default_client}),
                         [](const auto& test) { return test.param.name; });

TEST_P(Client, CarriesRequestsAndResponsesUnchanged) {
  std::string binary(kMaxBody, '\0');
  for (std::size_t i = 0; i < binary.size(); ++i) binary[i] = static_cast<char>(i % 251);
  const auto server = start_server(echo);
  const auto client = connect(server->port(), kPatience, "/base");
  const HttpRequest requests[] = {{"GET", "/v1/a%20b%2Fc?x=1%262&y"},
                                  {"POST", "/empty"},
                                  {"DELETE", "/x"},
                                  {"PUT", "/text", {{"content-type", "application/yaml"}}, "a: é"},
                                  {"POST", "/binary", {{"authorization", "Bearer a=b"}}, binary},
                                  {"GET", "/large-header", {{"large", std::string(20'000, 'x')}}}};
  for (const auto& request : requests) {
    HttpResponse response = client->send(request);
    EXPECT_EQ(response.status, 201);
    EXPECT_EQ(response.headers["request-line"], request.method + " /base" + request.target);
    EXPECT_TRUE(response.body == request.body) << request.target;
    for (const auto& [name, value] : request.headers) EXPECT_EQ(response.headers[name], value);
  }
}

TEST_P(Client, ExpectsNoBodyWhereThereIsNone) {
  const auto server = start_server([](const HttpRequest& request, const Respond& respond) {
    respond({.status = request.method == "DELETE" ? 204 : 200, .body = "text"});
  });
  const auto client = connect(server->port());
  EXPECT_EQ(client->send({"HEAD", "/"}).body, "");
  EXPECT_EQ(client->send({"DELETE", "/"}).body, "");
  EXPECT_EQ(client->send({"GET", "/"}).body, "text");
}

TEST_P(Client, KeepsItsConnection) {
  const auto server = start_server(echo);
  const auto client = connect(server->port());
  std::set<int> used;
  for (int i = 0; i < 20; ++i) {
    client->send({"POST", "/", {}, "body"});
    used.merge(connections_to(server->port()));
  }
  // cpprestsdk returns a connection to its pool a moment after it hands over the response.
  EXPECT_THAT(used.size(), testing::AllOf(testing::Ge(1U), testing::Le(4U)));
}

TEST_P(Client, FindsARestartedServer) {
  const ReservedPort port = reserve_port();
  const auto client = connect(port.number);
  for (int run = 0; run < 3; ++run) {
    const auto server = start_server(echo, port.number);
    EXPECT_EQ(client->send({"POST", "/", {}, "body"}).body, "body");
  }
}

TEST_P(Client, GetsEachPieceBeforeTheNextExists) {
  std::atomic<std::size_t> sent = 0, received = 0;
  const auto server = start_server(streaming([&]() -> std::optional<std::string> {
    if (received < sent) return "";
    if (sent == 3) return std::nullopt;
    return formatted("piece {}", ++sent);
  }));
  std::string body;
  const HttpResponse response = connect(server->port())->send({"GET", "/"}, [&](auto piece) {
    body += piece;
    received = body.size() / std::string_view("piece N").size();
    return true;
  });
  EXPECT_EQ(body, "piece 1piece 2piece 3");
  EXPECT_EQ(response.body, "");
}

TEST_P(Client, AQuietStreamOutlastsTheTimeout) {
  constexpr Duration kTimeout = 1s;
  std::optional<Instant> quiet_until;
  const auto server = start_server(streaming([&]() -> std::optional<std::string> {
    if (quiet_until) return now() < *quiet_until ? std::optional("") : std::nullopt;
    quiet_until = now() + kTimeout + 200ms;
    return "first";
  }));
  EXPECT_TRUE(
      connect(server->port(), kTimeout)->send({"GET", "/"}, [](auto) { return true; }).ok());
}

TEST_P(Client, HangingUpReleasesTheSource) {
  std::weak_ptr<bool> source_state;
  std::mutex mutex;
  const auto server = start_server([&](const HttpRequest& request, const Respond& respond) {
    if (request.target != "/stream") return echo(request, respond);
    const auto started = std::make_shared<bool>(false);
    const std::lock_guard lock(mutex);
    source_state = started;
    respond({.stream = [started] { return std::exchange(*started, true) ? "" : "first"; }});
  });
  const auto client = connect(server->port());
  EXPECT_TRUE(client->send({"GET", "/stream"}, [](auto) { return false; }).ok());
  EXPECT_TRUE(eventually([&] {
    const std::lock_guard lock(mutex);
    return source_state.expired();
  }));
  EXPECT_EQ(client->send({"PUT", "/", {}, "next"}).body, "next");
}

TEST_P(Client, ABrokenStreamIsNotAnEnd) {
  const auto server = start_server(streaming([started = false]() mutable -> std::string {
    if (std::exchange(started, true)) throw Error(ErrorKind::System, "the disk failed");
    return "first";
  }));
  const auto client = connect(server->port());
  for (const BodySink& sink : {BodySink(), BodySink([](auto) { return true; })}) {
    EXPECT_THAT(error_of([&] {
                  client->send({"GET", "/"}, sink);
                }),
                StartsWith(no_answer(server->port())));
  }
}

TEST_P(Client, AnErrorGoesToTheCallerAndNotTheSink) {
  const auto server = start_server(
      [](const HttpRequest&, const Respond&) { throw Error(ErrorKind::System, "no disk"); }, 0, 2);
  HttpResponse response = connect(server->port())->send({"GET", "/"}, [](auto piece) {
    ADD_FAILURE() << piece;
    return true;
  });
  EXPECT_EQ(response.status, 500);
  EXPECT_EQ(response.headers["content-type"], "application/problem+json");
  EXPECT_EQ(response.body, R"({"type":"about:blank","title":"Internal Server Error","status":500,)"
                           "\"detail\":\"no disk\"}\n");
}

TEST_P(Client, ReportsARefusal) {
  const ReservedPort nobody = reserve_port();
  EXPECT_THAT(error_of([&] {
                connect(nobody.number)->send({"GET", "/"});
              }),
              StartsWith(no_answer(nobody.number) + "Connection refused"));
}

TEST_P(Client, GivesUpOnASilentServer) {
  std::vector<Respond> unanswered;
  const auto server = start_server(
      [&](const HttpRequest&, Respond respond) { unanswered.push_back(std::move(respond)); });
  EXPECT_EQ(error_of([&] {
              connect(server->port(), 100ms)->send({"GET", "/"});
            }),
            no_answer(server->port()) + "Connection timed out");
}

TEST_P(Client, FollowsNoRedirect) {
  const auto server = start_server([](const HttpRequest& request, const Respond& respond) {
    respond({request.target == "/moved" ? 200 : 302, {{"location", "/moved"}}});
  });
  EXPECT_EQ(connect(server->port())->send({"GET", "/"}).status, 302);
}

TEST_P(Client, HearsWhichLimitItPassed) {
  const auto server = start_server(echo);
  const auto client = connect(server->port());
  EXPECT_EQ(client->send({"PUT", "/", {}, std::string(kMaxBody + 1, 'x')}).status, 413);
  const std::string large(35'000, 'x');
  EXPECT_EQ(client->send({"GET", "/", {{"one", large}, {"two", large}}}).status, 431);
  EXPECT_EQ(client->send({"GET", "/"}).status, 201);
}

TEST_P(Client, GetsTheLastAnswerOfAServerThatStops) {
  std::promise<Respond> arrived;
  auto server = start_server(
      [&](const HttpRequest&, Respond respond) { arrived.set_value(std::move(respond)); });
  const auto client = connect(server->port());
  auto answer = std::async(std::launch::async, [&] { return client->send({"GET", "/"}).body; });
  const Respond respond = arrived.get_future().get();
  respond({.body = "goodbye"});
  server.reset();
  respond({.body = "too late, and harmless"});
  EXPECT_EQ(answer.get(), "goodbye");
}

TEST_P(Client, ADroppedRequestIsAnError) {
  const auto server = start_server([](const HttpRequest&, const Respond&) {});
  const std::string error = error_of([&] { connect(server->port())->send({"GET", "/"}); });
  EXPECT_THAT(error, StartsWith(no_answer(server->port())));
  EXPECT_THAT(error, testing::Not(HasSubstr("timed out")));
}

TEST_P(Client, SignaturesSurviveTheWire) {
  const auto server = start_server([](const HttpRequest& request, const Respond& respond) {
    HttpResponse response{.status = is_signed(request, "key") ? 200 : 401, .body = "answer"};
    sign(response, request, "key");
    respond(std::move(response));
  });
  HttpRequest request{"PUT", "/a%20b?c=d", {}, "body"};
  sign(request, "key");
  const HttpResponse response = connect(server->port())->send(request);
  EXPECT_EQ(response.status, 200);
  EXPECT_TRUE(is_signed(response, request, "key"));
}

// Sends bytes that no client would, and returns all that comes back.
std::string exchange_raw(int port, std::string_view bytes) {
  const Fd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  send(fd.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  shutdown(fd.get(), SHUT_WR);
  std::string answer;
  while (read_some(fd.get(), answer) != ReadResult::Closed) {
  }
  return answer;
}

TEST(Server, AnswersOddRequests) {
  const auto server = start_server(echo);
  const std::string chunked = "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  const struct {
    std::string request;
    const char *starts, *ends;
  } cases[] = {
      {chunked + "-1\r\nx\r\n", "HTTP/1.1 400 ", "}\n"},
      {chunked + "100001\r\n", "HTTP/1.1 413 ", "}\n"},
      {chunked + "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n", "HTTP/1.1 201 ", "\r\n\r\nabc"},
      {"PUT / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "HTTP/1.1 400 ", "}\n"},
      {"PUT / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", "HTTP/1.1 413 ", "}\n"},
      {"GET /" + std::string(70'000, 'x'), "HTTP/1.1 431 ", "}\n"},
      {"\x16\x03\x01 not HTTP\r\n\r\n", "HTTP/1.1 400 ", "}\n"},
      {"PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n", "HTTP/1.1 100 ",
       "Continue\r\n\r\n"},
      {"GET /1 HTTP/1.1\r\n\r\nGET /2 HTTP/1.1\r\n\r\n", "HTTP/1.1 201 ", "GET /2\r\n\r\n"},
      {"GET /1 HTTP/1.0\r\n\r\nGET /2 HTTP/1.0\r\n\r\n", "HTTP/1.1 201 ", "GET /1\r\n\r\n"}};
  for (const auto& c : cases) {
    EXPECT_THAT(exchange_raw(server->port(), c.request),
                testing::AllOf(StartsWith(c.starts), EndsWith(c.ends)))
        << shorten(c.request, 80);
  }
}

TEST(Server, ExplainsATakenPort) {
  const auto first = start_server(echo);
  EXPECT_EQ(error_of([&] { start_server(echo, first->port()); }),
            formatted("cannot listen on 127.0.0.1:{}: Address already in use\n"
                      "  fix: choose another address, or port 0 for any free one",
                      first->port()));
}

TEST(Signature, CoversEveryPartOfARequest) {
  HttpRequest request{"PUT", "/a", {}, "body"};
  EXPECT_FALSE(is_signed(request, "key"));
  sign(request, "key");
  EXPECT_TRUE(is_signed(request, "key"));
  EXPECT_FALSE(is_signed(request, "other key"));
  for (const auto part : {&HttpRequest::method, &HttpRequest::target, &HttpRequest::body}) {
    HttpRequest changed = request;
    changed.*part += "x";
    EXPECT_FALSE(is_signed(changed, "key")) << changed.*part;
  }
}

TEST(Signature, BindsAResponseToItsRequest) {
  HttpRequest request{"GET", "/"}, again = request;
  sign(request, "key");
  sign(again, "key");
  HttpResponse response{.body = "body"};
  sign(response, request, "key");
  EXPECT_TRUE(is_signed(response, request, "key"));
  EXPECT_FALSE(is_signed(response, again, "key"));
  EXPECT_FALSE(is_signed({404, response.headers, response.body}, request, "key"));
  EXPECT_FALSE(is_signed({200, response.headers, "other"}, request, "key"));
}

TEST(Url, ParsesOrSaysWhyNot) {
  const std::pair<const char*, const char*> valid[] = {
      {"HTTP://localhost", "http://localhost:80"},
      {"https://localhost/a/b/", "https://localhost:443/a/b"},
      {"http://[::1]", "http://[::1]:80"},
      {"http://[::1]:8470/", "http://[::1]:8470"}};
  for (const auto& [text, want] : valid) EXPECT_EQ(Url::parse(text).text(), want);
  for (const char* text : {"localhost:80", "ftp://localhost", "http://", "http://::1",
                           "http://localhost:x", "http://localhost:65536"}) {
    EXPECT_THAT(error_of([&] { Url::parse(text); }), HasSubstr("fix: write")) << text;
  }
}

TEST(Url, TargetsAreDecoded) {
  const std::map<std::string, std::string> fields{{"a&b", "c=d+é %"}, {"flag", ""}};
  const HttpRequest request{"GET", "/v1//a%2Fb/%zz%41?" + encode_form(fields)};
  EXPECT_EQ(request.path(), (Strings{"v1", "a/b", "%zzA"}));
  EXPECT_EQ(request.query(), fields);
}

}  // namespace
}  // namespace muster

// What a server does about peers that are slow, many or unknown.
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/http/client.h"
#include "common/http/server.h"
#include "common/http/signature.h"
#include "support/checks.h"

namespace muster {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

const Endpoint kAnyPort{"127.0.0.1", 0};
constexpr Duration kNever = 1h;

void answer(const HttpRequest& request, const Respond& respond) {
  if (request.target == "/stream") return respond({.stream = [] { return ""; }});
  respond({.body = std::to_string(request.body.size())});
}

class Peer {
 public:
  explicit Peer(const HttpServer& server, std::string_view first = {})
      : fd_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(fd_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    say(first);
  }

  void say(std::string_view bytes) { send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  // Sends a byte now and then, until there is an answer.
  std::string dribble() {
    for (pollfd answered{fd_.get(), POLLIN, 0}; poll(&answered, 1, 10) == 0;) say("x");
    return hear();
  }

  // Empty if the server has closed.
  std::string hear() {
    std::string text;
    read_some(fd_.get(), text);
    return text;
  }

 private:
  Fd fd_;
};

HttpResponse ask(const HttpServer& server, const HttpRequest& request) {
  return make_beast_client({"http", {"127.0.0.1", server.port()}, ""}, 60s)->send(request);
}

TEST(ServerLimits, ASlowRequestIsRefusedThoughItNeverPauses) {
  const HttpServer server({.listen = kAnyPort, .request_timeout = 300ms, .idle_timeout = kNever},
                          answer);
  EXPECT_THAT(Peer(server).hear(), StartsWith("HTTP/1.1 408 "));
  EXPECT_THAT(Peer(server, "GET / HTTP/1.1\r\nSlow: ").dribble(),
              AllOf(StartsWith("HTTP/1.1 408 "), HasSubstr("headers did not arrive within 300ms")));
  EXPECT_THAT(Peer(server, "PUT / HTTP/1.1\r\nContent-Length: 900000\r\n\r\n").dribble(),
              AllOf(StartsWith("HTTP/1.1 408 "), HasSubstr("the body came slower")));
}

TEST(ServerLimits, AnIdleConnectionIsClosedWithoutAWord) {
  const HttpServer server({.listen = kAnyPort, .request_timeout = kNever, .idle_timeout = 50ms},
                          answer);
  Peer peer(server, "GET / HTTP/1.1\r\n\r\n");
  EXPECT_THAT(peer.hear(), StartsWith("HTTP/1.1 200 "));
  EXPECT_EQ(peer.hear(), "");
}

TEST(ServerLimits, ThePeerThatHasBeenSilentLongestMakesWay) {
  const HttpServer server({.listen = kAnyPort, .max_connections = 2, .request_timeout = kNever},
                          answer);
  Peer first(server), second(server);
  EXPECT_EQ(ask(server, {"GET", "/"}).status, 200);
  EXPECT_THAT(first.hear(), AllOf(StartsWith("HTTP/1.1 503 "), HasSubstr("too many connections")));
  second.say("GET / HTTP/1.1\r\n\r\n");
  EXPECT_THAT(second.hear(), StartsWith("HTTP/1.1 200 "));
}

TEST(ServerLimits, RequestsThatAreBeingAnsweredStayAndANewOneIsRefused) {
  std::mutex mutex;
  std::vector<Respond> waiting;
  const HttpServer server({.listen = kAnyPort, .max_connections = 2},
                          [&](const HttpRequest&, Respond respond) {
                            const std::lock_guard lock(mutex);
                            waiting.push_back(std::move(respond));
                          });
  Peer first(server, "GET / HTTP/1.1\r\n\r\n"), second(server, "GET / HTTP/1.1\r\n\r\n");
  ASSERT_TRUE(eventually([&] {
    const std::lock_guard lock(mutex);
    return waiting.size() == 2;
  }));
  HttpResponse refusal = ask(server, {"GET", "/"});
  EXPECT_EQ(refusal.status, 503);
  EXPECT_EQ(refusal.headers["retry-after"], "1");
  for (const auto& respond : waiting) respond({});
  EXPECT_THAT(first.hear(), StartsWith("HTTP/1.1 200 "));
  EXPECT_THAT(second.hear(), StartsWith("HTTP/1.1 200 "));
}

TEST(ServerLimits, StreamsLeaveRoomForOtherRequests) {
  const HttpServer server({.listen = kAnyPort, .max_connections = 2}, answer);
  const std::string follow = "GET /stream HTTP/1.1\r\n\r\n";
  {
    Peer follower(server, follow);
    EXPECT_THAT(follower.hear(), StartsWith("HTTP/1.1 200 "));
    EXPECT_THAT(Peer(server, follow).hear(), StartsWith("HTTP/1.1 503 "));
    EXPECT_EQ(ask(server, {"GET", "/"}).status, 200);
  }
  EXPECT_TRUE(eventually([&] { return Peer(server, follow).hear().starts_with("HTTP/1.1 200 "); }));
}

TEST(ServerLimits, ALargeBodyNeedsASignedHead) {
  const HttpServer server(
      {.listen = kAnyPort,
       .vouches_for = [](const HttpRequest& head) { return has_signed_head(head, "key"); }},
      answer);
  EXPECT_EQ(ask(server, {"PUT", "/", {}, std::string(200'000, 'x')}).body, "200000");
  HttpRequest large{"PUT", "/", {}, std::string(300'000, 'x')};
  sign(large, "another key");
  EXPECT_EQ(ask(server, large).status, 401);
  sign(large, "key");
  EXPECT_EQ(ask(server, large).body, "300000");
  large.body += "x";
  EXPECT_EQ(ask(server, large).status, 401);

  Peer chunked(server, "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n80000\r\n");
  chunked.say(std::string(300'000, 'x'));
  EXPECT_THAT(chunked.hear(), StartsWith("HTTP/1.1 401 "));
}

TEST(ServerLimits, AHugeFieldAfterTheLastChunkIsRefused) {
  const HttpServer server({.listen = kAnyPort}, answer);
  Peer peer(server, "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nLate: " +
                        std::string(66'000, 'x') + "\r\n\r\n");
  EXPECT_THAT(peer.hear(), StartsWith("HTTP/1.1 431 "));
}

}  // namespace
}  // namespace muster

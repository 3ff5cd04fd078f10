#include "ring.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <future>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "error_of.h"
#include "rendezvous.h"
#include "tcp.h"

namespace muster::runtime {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kPatience = 60s;

class MemoryBook : public AddressBook {
 public:
  explicit MemoryBook(int size) : promises_(size) {
    for (auto& promise : promises_) entries_.push_back(promise.get_future().share());
  }
  void publish(int rank, const std::string& entry) override { promises_[rank].set_value(entry); }
  std::string look_up(int rank) override { return entries_[rank].get(); }

 private:
  std::vector<std::promise<std::string>> promises_;
  std::vector<std::shared_future<std::string>> entries_;
};

// Runs `body` on a thread for each rank. Its ring closes when it returns.
template <class Body>
void on_ranks(int size, const Body& body, const std::string& host = "127.0.0.1") {
  MemoryBook book(size);
  std::vector<std::future<void>> ranks;
  ranks.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    ranks.push_back(std::async(std::launch::async, [&, rank] {
      Ring ring = connect_ring(rank, size, {host, host}, book, kPatience);
      body(ring);
    }));
  }
  for (auto& rank : ranks) rank.get();
}

// Whole numbers, so that their sums are exact in any order.
template <class T>
std::vector<T> values_of(int rank, std::size_t count) {
  std::mt19937 random(rank);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(random() % 1000);
  return values;
}

template <class T>
void expect_sum(Ring& ring, std::size_t count) {
  std::vector<T> expected(count);
  for (int rank = 0; rank < ring.size(); ++rank) {
    const auto part = values_of<T>(rank, count);
    for (std::size_t i = 0; i < count; ++i) expected[i] += part[i];
  }
  auto values = values_of<T>(ring.rank(), count);
  ring.all_reduce(values);
  EXPECT_TRUE(values == expected) << count << " values on " << ring.size() << " ranks";
}

TEST(Ring, SumsAnyNumberOfValues) {
  for (int size = 2; size <= 5; ++size) {
    on_ranks(size, [](Ring& ring) {
      for (const std::size_t count : {0, 1, 2, 3, 7, 1000, 65537}) {
        expect_sum<float>(ring, count);
        expect_sum<double>(ring, count);
      }
    });
  }
}

TEST(Ring, SumsMoreThanTheSocketsCanBuffer) {
  on_ranks(2, [](Ring& ring) { expect_sum<double>(ring, 4 << 20); });
}

TEST(Ring, BroadcastsFromEveryRoot) {
  on_ranks(4, [](Ring& ring) {
    for (int root = 0; root < ring.size(); ++root) {
      for (const std::size_t count : {0, 1, 200001}) {
        auto values = values_of<int>(ring.rank(), count);
        ring.broadcast(std::as_writable_bytes(std::span(values)), root);
        EXPECT_TRUE(values == values_of<int>(root, count)) << count << " values from " << root;
      }
    }
  });
}

TEST(Ring, EverySurvivorNamesTheRankThatDied) {
  for (int size = 2; size <= 6; ++size) {
    for (int dead = 0; dead < size; ++dead) {
      on_ranks(size, [dead](Ring& ring) {
        if (ring.rank() == dead) return;
        std::vector<float> values(100000);
        EXPECT_EQ(error_of<PeerLost>([&] { ring.all_reduce(values); }),
                  "Connection closed by peer (rank " + std::to_string(dead) +
                      ") during all_reduce; look at that rank's output for the cause");
      });
    }
  }
}

TEST(Ring, GivesUpOnASilentRank) {
  const Descriptor listener = listen_anywhere();
  const Endpoint endpoint{"127.0.0.1", local_endpoint(listener).port};
  Ring ring(0, 2, {dial(endpoint), {}}, {dial(endpoint), {}}, 1ms);
  EXPECT_EQ(error_of<std::runtime_error>([&] { ring.barrier(); }),
            "barrier timed out waiting for rank 1");
}

TEST(Rendezvous, WorksOverIpv6) {
  const Descriptor listener = listen_anywhere();
  try {
    dial({"::1", local_endpoint(listener).port});
  } catch (const std::runtime_error& error) {
    GTEST_SKIP() << error.what();
  }
  on_ranks(
      3, [](Ring& ring) { expect_sum<float>(ring, 10); }, "::1");
}

TEST(Rendezvous, IgnoresCallersWithoutTheTicket) {
  MemoryBook book(2);
  const auto join = [&](int rank) {
    Ring ring = connect_ring(rank, 2, {"127.0.0.1", "127.0.0.1"}, book, kPatience);
    expect_sum<float>(ring, 10);
  };
  auto first = std::async(std::launch::async, join, 0);
  Endpoint endpoint;
  std::uint32_t ticket = 0;
  std::istringstream(book.look_up(0)) >> endpoint.host >> endpoint.port >> ticket;

  dial(endpoint);
  std::vector<Descriptor> strangers;
  for (const std::uint32_t channel : {0, 1}) {
    const std::uint32_t greeting[] = {ticket + 1, channel};
    strangers.push_back(dial(endpoint));
    EXPECT_TRUE(send_all(strangers.back(), std::as_bytes(std::span(greeting)), after(kPatience)));
  }
  join(1);
  first.get();
}

TEST(Rendezvous, ReachesARankOnTheMastersHostAtTheMastersAddress) {
  const Route remote{.local = "192.0.2.2", .master = "192.0.2.1"};
  EXPECT_EQ(host_to_dial("127.0.0.1", remote), "192.0.2.1");
  EXPECT_EQ(host_to_dial("127.0.1.1", remote), "192.0.2.1");
  EXPECT_EQ(host_to_dial("::1", remote), "192.0.2.1");
  EXPECT_EQ(host_to_dial("192.0.2.3", remote), "192.0.2.3");
  EXPECT_EQ(host_to_dial("2001:db8::1", remote), "2001:db8::1");
}

TEST(Tcp, DialsAHeldPortOnceItListens) {
  const Descriptor held(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  ASSERT_EQ(bind(held.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  const Endpoint endpoint = local_endpoint(held);

  auto patient = std::async(std::launch::async,
                            [&] { return dial_when_listening(endpoint, after(kPatience)); });
  EXPECT_EQ(error_of<std::runtime_error>([&] { dial_when_listening(endpoint, after(20ms)); }),
            "cannot connect to " + to_string(endpoint) + ": Connection refused");
  ASSERT_EQ(listen(held.get(), 1), 0);
  EXPECT_EQ(remote_endpoint(patient.get()).port, endpoint.port);
}

}  // namespace
}  // namespace muster::runtime

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "../error_of.h"
#include "base/unix_socket.h"
#include "collectives/tcp.h"
#include "ranks.h"

namespace muster::runtime {
namespace {

using namespace std::chrono_literals;

void expect_a_sum(Communicator& ranks) {
  std::vector<float> values(10, 1);
  sum(ranks, 1, values);
  EXPECT_EQ(values[0], ranks.size());
}

TEST(Rendezvous, ChoosesTheTransportsByWhereRanksAre) {
  const std::pair<std::string, std::string> cases[] = {
      {"aa", "shared memory"}, {"ab", "TCP"}, {"aba", "shared memory and TCP"}};
  for (const auto& entry : cases) {
    Ranks{entry.first}.run([&](Communicator& ranks) {
      EXPECT_EQ(ranks.transport(), entry.second);
      EXPECT_EQ(ranks.gains_from_overlap(), entry.first != "aa");
      EXPECT_FALSE(ranks.may_spin());
    });
  }
}

TEST(Rendezvous, RanksSpinOnlyIfEachHasACore) {
  const auto on = [](std::vector<int> cpus, double quota = 0, const char* machine = "m") {
    return Host{machine, machine, std::move(cpus), quota};
  };
  const struct {
    const char* name;
    std::vector<Host> hosts;
    bool spins, has_spare;
  } cases[] = {
      {"a core each", {on({0, 1}), on({0, 1})}, true, false},
      {"two cores each", {on({0, 1, 2, 3}), on({0, 1, 2, 3})}, true, true},
      {"more ranks than cores", {on({0, 1}), on({0, 1}), on({0, 1})}, false, false},
      {"bound to their own", {on({0}), on({1}), on({2})}, true, false},
      {"bound to one", {on({0}), on({0})}, false, false},
      {"a container's quota", {on({0, 1, 2, 3}, 1.5), on({0, 1, 2, 3}, 1.5)}, false, false},
      {"other machines", {on({0}), on({0}, 0, "n")}, true, false},
      {"nothing known", {on({}), on({})}, false, false}};
  for (const auto& it : cases) {
    const Crowding crowding = crowding_of(it.hosts[0], it.hosts);
    EXPECT_EQ(crowding.core_for_each_rank, it.spins) << it.name;
    EXPECT_EQ(crowding.core_to_spare_for_each, it.has_spare) << it.name;
  }
}

TEST(Rendezvous, WorksOverIpv6) {
  const Descriptor listener = listen_anywhere();
  try {
    dial({"::1", local_endpoint(listener).port});
  } catch (const std::runtime_error& error) {
    GTEST_SKIP() << error.what();
  }
  Ranks{.layout = "abc", .address = "::1"}.run(expect_a_sum);
}

TEST(Rendezvous, IgnoresCallersWithoutTheTicket) {
  for (const Ranks& ranks : {Ranks{"aa"}, Ranks{"ab"}}) {
    MemoryBook book(2);
    const auto join = [&](int rank) {
      Communicator communicator = connect_ranks(ranks.newcomer(rank), book);
      expect_a_sum(communicator);
    };
    auto first = std::async(std::launch::async, join, 0);
    const auto entry = nlohmann::json::parse(book.look_up(0));
    const auto call = [&] {
      return ranks.layout == "aa" ? connect_to(entry["socket"])
                                  : dial({"127.0.0.1", entry["port"]});
    };
    call();
    std::vector<Descriptor> strangers;
    for (const std::uint64_t channel : {0, 1, 2}) {
      const std::uint64_t greeting[] = {entry["ticket"].get<std::uint64_t>() + 1, channel};
      strangers.push_back(call());
      EXPECT_TRUE(send_all(strangers.back(), std::as_bytes(std::span(greeting)), after(kPatience)));
    }
    join(1);
    first.get();
    for (const Descriptor& stranger : strangers) EXPECT_FALSE(receive_descriptor(stranger));
  }
}

TEST(Rendezvous, RefusesARankOfAnotherVersion) {
  MemoryBook book(2);
  book.publish(1, R"({"version":2})");
  EXPECT_EQ(error_of<std::runtime_error>([&] { connect_ranks(Ranks{"aa"}.newcomer(0), book); }),
            "rank 1 has another WORLD_SIZE, or another version of muster::ddp; start the same "
            "program in the same way on every node");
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

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/sequences.h"
#include "worker/agent/rank_socket.h"

namespace muster {
namespace {

class ReportOrder : public testing::Test {
 protected:
  [[nodiscard]] Fd connection() const {
    Fd client(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const std::string& address = agent_.address();
    sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
    address.copy(name.sun_path + 1, address.size() - 1, 1);
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address.size());
    if (connect(client.get(), reinterpret_cast<sockaddr*>(&name), size) != 0) client.close();
    return client;
  }

  static bool report(const Fd& client, int step) {
    return write_all(client.get(), formatted("{{\"v\": 1, \"rank\": 0, \"step\": {}}}\n", step));
  }

  std::vector<int> steps_;
  RankSocket agent_{
      [this](const Progress& it) { steps_.push_back(static_cast<int>(it.step.value_or(-1))); },
      {},
      RankSocket::new_address()};
};

TEST_F(ReportOrder, HoldsWhenAConnectionIsTakenBeforeItsReport) {
  const Fd first = connection();
  agent_.drain();
  ASSERT_TRUE(report(first, 1) && report(connection(), 2));
  agent_.drain();
  EXPECT_EQ(steps_, consecutive(1, 2));
}

TEST_F(ReportOrder, LosesNothingOfABurst) {
  int sent = 0;
  // The kernel's queue may be shorter than this.
  while (sent < 3000 && report(connection(), sent)) ++sent;
  agent_.drain();
  ASSERT_GT(sent, 0);
  EXPECT_EQ(steps_, consecutive(0, sent));
}

}  // namespace
}  // namespace muster

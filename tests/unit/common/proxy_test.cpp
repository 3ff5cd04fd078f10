#include "common/http/proxy.h"

#include <gtest/gtest.h>

#include "common/error.h"

namespace muster {
namespace {

TEST(ProxyFrom, FollowsNoProxy) {
  const struct {
    const char *server, *no_proxy;
    bool is_proxied;
  } cases[] = {{"api.lab.test:443", "", true},
               {"api.lab.test:443", "*", false},
               {"api.lab.test:443", "other.test, LAB.test", false},
               {"api.lab.test:443", ".lab.test", false},
               {"api.lab.test:443", "*.lab.test", false},
               {"lab.test:443", ".lab.test", true},
               {"slab.test:443", "lab.test", true},
               {"lab.test:443", "lab.test:443", false},
               {"lab.test:6443", "lab.test:443", true},
               {"10.0.3.1:443", "10.0.2.0/23", false},
               {"10.0.4.1:443", "10.0.2.0/23", true},
               {"10.0.4.1:443", "4.1,/", true},
               {"10.0.4.1:443", "10.0.4.1:443", false},
               {"[fd00::1]:443", "fd00::/8", false},
               {"127.0.0.2:443", "", false},
               {"localhost:443", "", false}};
  for (const auto& c : cases) {
    const Environment environment{{"https_proxy", "proxy:3128"}, {"NO_PROXY", c.no_proxy}};
    EXPECT_EQ(proxy_from(environment, Endpoint::parse(c.server)).has_value(), c.is_proxied)
        << c.server << " with " << c.no_proxy;
  }
  EXPECT_FALSE(proxy_from({{"HTTPS_PROXY", ""}}, {"lab.test", 443}));
}

TEST(Proxy, IsReadAsPeopleWriteIt) {
  const Proxy proxy = Proxy::parse(" SOCKS5h://me:p@s%3A@[fd00::1]/ ", "HTTPS_PROXY");
  EXPECT_EQ(proxy.scheme, "socks5");
  EXPECT_EQ(proxy.endpoint.text(), "[fd00::1]:1080");
  EXPECT_EQ(proxy.user + " " + proxy.password, "me p@s:");
  try {
    Proxy::parse("ftp://me:hunter2@proxy", "HTTPS_PROXY");
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "HTTPS_PROXY is not the URL of a proxy");
  }
}

}  // namespace
}  // namespace muster

#pragma once

#include "common/command_line.h"
#include "common/error.h"
#include "common/http/tls.h"

namespace muster {

// A server's --tls-cert and --tls-key.
class TlsChoice {
 public:
  std::vector<Option> options(std::vector<Option> others) {
    others.push_back(
        {"--tls-cert", &certificate_, "Speak TLS with this certificate, in PEM", "FILE"});
    others.push_back({"--tls-key", &key_, "The certificate's key, in PEM", "FILE"});
    return others;
  }

  // Empty if neither was given.
  [[nodiscard]] WireMaker load() const {
    if (certificate_ && key_) return tls_server(*certificate_, *key_);
    if (!certificate_ && !key_) return {};
    throw Error(ErrorKind::Usage, "--tls-cert and --tls-key go together",
                certificate_ ? "add --tls-key FILE" : "add --tls-cert FILE");
  }

 private:
  std::optional<std::string> certificate_, key_;
};

}  // namespace muster

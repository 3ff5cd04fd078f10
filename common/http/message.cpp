#include "common/http/message.h"

#include <charconv>

#include "common/doc/json.h"
#include "common/error.h"

namespace muster {
namespace {

const char* title_of(int status) {
  switch (status) {
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 408: return "Request Timeout";
    case 409: return "Conflict";
    case 413: return "Content Too Large";
    case 422: return "Unprocessable Content";
    case 431: return "Request Header Fields Too Large";
    case 503: return "Service Unavailable";
    default: return "Internal Server Error";
  }
}

}  // namespace

Strings HttpRequest::path() const {
  Strings segments;
  for (const auto& segment : split(target.substr(0, target.find('?')), '/')) {
    if (!segment.empty()) segments.push_back(percent_decode(segment));
  }
  return segments;
}

std::map<std::string, std::string> HttpRequest::query() const {
  const auto mark = target.find('?');
  return decode_form(mark == std::string::npos ? "" : target.substr(mark + 1));
}

HttpResponse json_response(int status, std::string body) {
  return {status, {{"content-type", "application/json"}}, std::move(body)};
}

HttpResponse problem_response(int status, const std::string& detail, const std::string& fix) {
  Value problem = Value::map({{"type", "about:blank"},
                              {"title", title_of(status)},
                              {"status", status},
                              {"detail", detail}});
  if (!fix.empty()) problem["fix"] = fix;
  return {status, {{"content-type", "application/problem+json"}}, write_json(problem) + "\n"};
}

Url Url::parse(std::string_view text) {
  const auto separator = text.find("://");
  Url url{.scheme = lowercase(text.substr(0, separator)), .endpoint = {}, .prefix = {}};
  if (separator == std::string_view::npos || (url.scheme != "http" && url.scheme != "https")) {
    throw Error(ErrorKind::Usage, formatted("`{}` is not an HTTP URL", text),
                "write it as http://HOST:PORT");
  }
  text.remove_prefix(separator + 3);
  while (text.ends_with('/')) text.remove_suffix(1);
  const auto slash = std::min(text.find('/'), text.size());
  url.endpoint = Endpoint::parse(text.substr(0, slash), url.scheme == "http" ? 80 : 443);
  url.prefix = text.substr(slash);
  return url;
}

std::string Url::text() const { return scheme + "://" + endpoint.text() + prefix; }

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool bare = std::isalnum(byte) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
    encoded += bare ? std::string(1, c) : formatted("%{:02X}", byte);
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = text.data() + i + 1;
    const bool escape = text[i] == '%' && i + 2 < text.size() &&
                        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += escape ? static_cast<char>(byte) : text[i];
    if (escape) i += 2;
  }
  return decoded;
}

std::string encode_form(const std::map<std::string, std::string>& fields) {
  Strings pairs;
  for (const auto& [name, value] : fields) {
    pairs.push_back(percent_encode(name) + "=" + percent_encode(value));
  }
  return join(pairs, "&");
}

std::map<std::string, std::string> decode_form(std::string_view text) {
  std::map<std::string, std::string> fields;
  for (const auto& pair : split(replace_all(text, "+", " "), '&')) {
    if (pair.empty()) continue;
    const auto equals = pair.find('=');
    fields[percent_decode(pair.substr(0, equals))] =
        equals == std::string::npos ? "" : percent_decode(pair.substr(equals + 1));
  }
  return fields;
}

}  // namespace muster

#include "proxy/relay/grpc_headers.h"

#include <fmt/format.h>

#include <charconv>

#include "proxy/version.h"

namespace sidecar {
namespace {

constexpr size_t kMaxStatusTextBytes = 2048;  // gRPC's C core refuses trailers over 8 KiB.
constexpr Duration kLongestTimeout = 24h * 365;

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const char c : text.substr(0, kMaxStatusTextBytes)) {
    if (c >= ' ' && c <= '~' && c != '%') {
      encoded.push_back(c);
    } else {
      encoded += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  // HTTP/2 forbids a space at the end of a value.
  if (encoded.ends_with(' ')) encoded.replace(encoded.size() - 1, 1, "%20");
  return encoded;
}

std::optional<uint32_t> ParseNumber(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

std::optional<Duration> TimeoutUnit(char unit) {
  switch (unit) {
    case 'H':
      return 1h;
    case 'M':
      return 1min;
    case 'S':
      return 1s;
    case 'm':
      return 1ms;
    case 'u':
      return 1us;
    case 'n':
      return 1ns;
    default:
      return std::nullopt;
  }
}

}  // namespace

const Headers& ResponseHeaders() {
  static const Headers kHeaders{{":status", "200"}, {"content-type", "application/grpc"}};
  return kHeaders;
}

Headers OwnRequestHeaders(std::string_view path) {
  return {{":method", "POST"},
          {":scheme", "http"},
          {":path", path},
          {":authority", "set by the connection"},
          {"content-type", "application/grpc"},
          {"te", "trailers"},
          {"user-agent", kUserAgent}};
}

Headers HeadersOnBehalfOf(const Headers& client, std::string_view path) {
  Headers headers{{":path", path}};
  for (const Header& header : client) {
    if (header.name != ":path" && header.name != "grpc-timeout") headers.Add(header);
  }
  return headers;
}

Headers WithStatus(Headers headers, const absl::Status& status) {
  // Abseil's codes are gRPC's.
  headers.Add({"grpc-status", std::to_string(status.raw_code())});
  if (!status.ok()) {
    headers.Add({"grpc-message", PercentEncoded("tikv-sidecar: " + std::string(status.message()))});
  }
  return headers;
}

absl::StatusCode StatusCodeOf(const Headers& trailers) {
  const auto code = ParseNumber(trailers.Find("grpc-status").value_or(""));
  return code ? static_cast<absl::StatusCode>(*code) : absl::StatusCode::kUnknown;
}

bool IsGrpc(const Headers& request) {
  return request.Find("content-type").value_or("").starts_with("application/grpc");
}

std::string_view PathOf(const Headers& request) { return request.Find(":path").value_or(""); }

Instant DeadlineOf(const Headers& request, Instant received_at) {
  const std::string_view text = request.Find("grpc-timeout").value_or("");
  if (text.empty()) return kNever;
  const auto unit = TimeoutUnit(text.back());
  const auto count = ParseNumber(text.substr(0, text.size() - 1));
  if (!unit || !count || *count > kLongestTimeout / *unit) return kNever;
  return received_at + *unit * *count;
}

bool HasKnownEncoding(const Headers& headers) {
  const std::string_view encoding = headers.Find("grpc-encoding").value_or("identity");
  return encoding == "identity" || encoding == "gzip" || encoding == "deflate";
}

}  // namespace sidecar

#include "proxy/etcd/etcd_messages.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace sidecar {
namespace {

// TiCDC's are about 300 bytes.
constexpr size_t kMaxCaptureValueBytes = 16'384;

}  // namespace

std::optional<Capture> CaptureOf(const std::string& key, std::string_view value, LeaseId lease) {
  if (lease == 0 || !CapturePrefixOf(key) || value.size() > kMaxCaptureValueBytes)
    return std::nullopt;
  const nlohmann::json info = nlohmann::json::parse(value, nullptr, false);
  const auto address = info.find("address");
  if (address == info.end() || !address->is_string()) return std::nullopt;
  Capture capture{key, address->get<std::string>(), lease};
  return capture.address.empty() ? std::nullopt : std::optional(std::move(capture));
}

Duration TtlOf(const pb::etcd::LeaseResponse& response) {
  return std::chrono::seconds(std::clamp<int64_t>(response.ttl(), -1, kEndlessTtl.count()));
}

}  // namespace sidecar

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sidecar {

using LeaseId = int64_t;

inline constexpr size_t kMaxCaptureKeyBytes = 512;

// One TiCDC process's entry in etcd.
struct Capture {
  std::string key;
  std::string address;
  LeaseId lease = 0;
};

// What all capture keys of one TiCDC cluster begin with. Nothing for any other key.
inline std::optional<std::string_view> CapturePrefixOf(std::string_view key) {
  constexpr std::string_view kRoot = "/tidb/cdc/";
  if (!key.starts_with(kRoot) || key.ends_with('/') || key.size() > kMaxCaptureKeyBytes)
    return std::nullopt;
  const std::string_view prefix = key.substr(0, key.rfind('/') + 1);
  const std::string_view middle = prefix.substr(kRoot.size());
  const bool up_to_6_1 = middle == "capture/";
  const bool from_6_2 =
      !middle.empty() && middle.substr(middle.find('/')) == "/__cdc_meta__/capture/";
  return up_to_6_1 || from_6_2 ? std::optional(prefix) : std::nullopt;
}

}  // namespace sidecar

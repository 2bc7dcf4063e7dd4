// What the sidecar reads of a change feed (`cdcpb`), and the two errors that it makes up. It reads
// ids, errors and row types, and never a key, a value or a timestamp.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/ids.h"

namespace sidecar {

inline constexpr std::string_view kEventFeed = "/cdcpb.ChangeData/EventFeed";
inline constexpr std::string_view kEventFeedV2 = "/cdcpb.ChangeData/EventFeedV2";

// Names a subscription within its stream.
struct SubscriptionKey {
  uint64_t request = 0;
  RegionId region = 0;

  auto operator<=>(const SubscriptionKey&) const = default;
};

struct FeedRequest {
  enum class Kind : uint8_t { kRegister, kDeregister, kOther };

  Kind kind = Kind::kOther;
  SubscriptionKey key;  // Deregistering region 0 ends all of that request.
  std::string_view client_version;
};

FeedRequest InspectFeedRequest(std::string_view request);

// The field of a ChangeDataEvent that holds each region's event.
inline constexpr uint32_t kFeedEventsField = 1;

struct FeedEvent {
  enum class Error : uint8_t { kNone, kNotLedHere, kOther };

  SubscriptionKey key;
  Error error = Error::kNone;  // Any error ends the subscription.
  std::string_view rows;

  // Its incremental scan is over.
  bool initializes() const;
};

FeedEvent InspectFeedEvent(std::string_view event);

// A whole ChangeDataEvent: not_leader naming `leader`, or region_not_found without one.
std::string FeedError(const SubscriptionKey& key, const std::optional<Peer>& leader);

}  // namespace sidecar

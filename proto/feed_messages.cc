#include "proto/feed_messages.h"

#include "proto/kv.pb.h"
#include "proto/wire.h"

namespace sidecar {
namespace {

namespace request_field {
constexpr uint32_t kHeader = 1;
constexpr uint32_t kVersionInHeader = 2;
constexpr uint32_t kRegion = 2;
constexpr uint32_t kRequest = 7;
constexpr uint32_t kRegister = 9;
constexpr uint32_t kTxnStatus = 10;
constexpr uint32_t kDeregister = 13;
}  // namespace request_field

namespace event_field {
constexpr uint32_t kRegion = 1;
constexpr uint32_t kEntries = 3;
constexpr uint32_t kRowsInEntries = 1;
constexpr uint32_t kTypeInRow = 3;
constexpr uint32_t kAdmin = 4;
constexpr uint32_t kError = 5;
constexpr uint32_t kNotLeaderInError = 1;
constexpr uint32_t kRegionNotFoundInError = 2;
constexpr uint32_t kResolvedTs = 6;
constexpr uint32_t kRequest = 7;
constexpr uint32_t kLongTxn = 8;
}  // namespace event_field

constexpr uint32_t kInitializedRow = 5;

// An event is of one kind, and the last that it names counts.
bool NamesKindOfEvent(const WireField& field) {
  return field.IsBytes(event_field::kEntries) || field.IsBytes(event_field::kAdmin) ||
         field.IsBytes(event_field::kError) || field.IsVarint(event_field::kResolvedTs) ||
         field.IsBytes(event_field::kLongTxn);
}

}  // namespace

FeedRequest InspectFeedRequest(std::string_view request) {
  FeedRequest facts{.kind = FeedRequest::Kind::kRegister};
  WireReader reader(request);
  for (WireField field; reader.Next(field);) {
    if (field.IsBytes(request_field::kHeader)) {
      facts.client_version = FindBytes(field.bytes, request_field::kVersionInHeader).value_or("");
    }
    if (field.IsVarint(request_field::kRegion)) facts.key.region = field.value;
    if (field.IsVarint(request_field::kRequest)) facts.key.request = field.value;
    if (field.IsBytes(request_field::kRegister)) facts.kind = FeedRequest::Kind::kRegister;
    if (field.IsBytes(request_field::kDeregister)) facts.kind = FeedRequest::Kind::kDeregister;
    if (field.IsBytes(request_field::kTxnStatus)) facts.kind = FeedRequest::Kind::kOther;
  }
  if (reader.malformed() || facts.kind == FeedRequest::Kind::kOther) return {};
  // Several releases deregister with nothing but the request id.
  if (facts.key.region == 0) facts.kind = FeedRequest::Kind::kDeregister;
  return facts;
}

bool FeedEvent::initializes() const {
  WireReader reader(rows);
  for (WireField row; reader.Next(row);) {
    if (row.IsBytes(event_field::kRowsInEntries) &&
        static_cast<uint32_t>(FindVarint(row.bytes, event_field::kTypeInRow)) == kInitializedRow)
      return true;
  }
  return false;
}

FeedEvent InspectFeedEvent(std::string_view event) {
  FeedEvent facts;
  WireReader reader(event);
  for (WireField field; reader.Next(field);) {
    if (field.IsVarint(event_field::kRegion)) facts.key.region = field.value;
    if (field.IsVarint(event_field::kRequest)) facts.key.request = field.value;
    if (NamesKindOfEvent(field)) facts = {.key = facts.key};
    if (field.IsBytes(event_field::kEntries)) facts.rows = field.bytes;
    if (field.IsBytes(event_field::kError)) {
      const bool elsewhere = FindBytes(field.bytes, event_field::kNotLeaderInError) ||
                             FindBytes(field.bytes, event_field::kRegionNotFoundInError);
      facts.error = elsewhere ? FeedEvent::Error::kNotLedHere : FeedEvent::Error::kOther;
    }
  }
  return facts;
}

std::string FeedError(const SubscriptionKey& key, const std::optional<Peer>& leader) {
  // Both errors begin with the region's id.
  pb::RegionError::NotLeader details;
  details.set_region_id(key.region);
  if (leader) {
    details.mutable_leader()->set_id(leader->id);
    details.mutable_leader()->set_store_id(leader->store);
  }
  std::string error;
  AppendBytesField(error,
                   leader ? event_field::kNotLeaderInError : event_field::kRegionNotFoundInError,
                   details.SerializeAsString());
  std::string event;
  AppendVarintField(event, event_field::kRegion, key.region);
  AppendBytesField(event, event_field::kError, error);
  AppendVarintField(event, event_field::kRequest, key.request);
  std::string message;
  AppendBytesField(message, kFeedEventsField, event);
  return message;
}

}  // namespace sidecar

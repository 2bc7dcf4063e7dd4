#include "proto/kv_request.h"

#include <limits>

#include "proto/kv.pb.h"
#include "proto/wire.h"

namespace sidecar {
namespace {

using pb::Context;

constexpr uint32_t kContextField = pb::RawGetRequest::kContextFieldNumber;
constexpr uint64_t kUsualReadLimitMs = 30'000;

struct ContextFacts {
  RequestFacts facts;
  bool replica_read = false;
  bool stale_read = false;
  bool snapshot_isolation = true;
};

// Probes copy these numbers, so one that TiKV does not define is taken to be unset.
uint8_t NoMoreThan(uint8_t highest, uint64_t value) {
  return value <= highest ? static_cast<uint8_t>(value) : 0;
}

void ReadResourceControl(std::string_view control, ReadClass& out) {
  WireReader reader(control);
  for (WireField field; reader.Next(field);) {
    if (field.IsBytes(Context::ResourceControl::kResourceGroupNameFieldNumber)) {
      out.group = GroupName(field.bytes);
    } else if (field.IsVarint(Context::ResourceControl::kOverridePriorityFieldNumber)) {
      out.group_priority = NoMoreThan(ReadClass::kHighestGroupPriority, field.value);
    }
  }
}

void ReadNumber(const WireField& field, ContextFacts& out) {
  switch (field.number) {
    case Context::kRegionIdFieldNumber:
      out.facts.route.region = field.value;
      break;
    case Context::kPriorityFieldNumber:
      out.facts.read_class.priority =
          NoMoreThan(ReadClass::kPriorities - 1, static_cast<uint32_t>(field.value));
      break;
    case Context::kIsolationLevelFieldNumber:
      out.snapshot_isolation = static_cast<uint32_t>(field.value) == 0;
      break;
    case Context::kReplicaReadFieldNumber:
      out.replica_read = field.value != 0;
      break;
    case Context::kStaleReadFieldNumber:
      out.stale_read = field.value != 0;
      break;
    case Context::kMaxExecutionDurationMsFieldNumber:
      out.facts.time_limit_ms = field.value;
      break;
    default:
      break;
  }
}

// False if it is malformed, or has one of its messages twice.
bool ReadContext(std::string_view context, ContextFacts& out) {
  Route& route = out.facts.route;
  int epochs = 0;
  int peers = 0;
  int controls = 0;
  WireReader reader(context);
  for (WireField field; reader.Next(field);) {
    if (field.type == WireType::kVarint) {
      ReadNumber(field, out);
    } else if (field.IsBytes(Context::kRegionEpochFieldNumber)) {
      ++epochs;
      route.epoch = {FindVarint(field.bytes, pb::RegionEpoch::kConfVerFieldNumber),
                     FindVarint(field.bytes, pb::RegionEpoch::kVersionFieldNumber)};
    } else if (field.IsBytes(Context::kPeerFieldNumber)) {
      ++peers;
      route.peer = {FindVarint(field.bytes, pb::Peer::kIdFieldNumber),
                    FindVarint(field.bytes, pb::Peer::kStoreIdFieldNumber)};
    } else if (field.IsBytes(Context::kResourceControlContextFieldNumber)) {
      ++controls;
      ReadResourceControl(field.bytes, out.facts.read_class);
    }
  }
  return !reader.malformed() && epochs <= 1 && peers <= 1 && controls <= 1;
}

std::string FollowerContext(std::string_view context, const Peer& follower) {
  std::string out;
  WireReader reader(context);
  for (WireField field; reader.Next(field);) {
    if (!field.IsBytes(Context::kPeerFieldNumber) &&
        !field.IsVarint(Context::kReplicaReadFieldNumber)) {
      out.append(field.encoded);
    }
  }
  Context change;
  change.mutable_peer()->set_id(follower.id);
  change.mutable_peer()->set_store_id(follower.store);
  change.set_replica_read(true);
  out += change.SerializeAsString();
  return out;
}

}  // namespace

RequestFacts InspectRequest(const Command& command, std::string_view request) {
  if (command.region_error_field == 0 || command.kind == CommandKind::kStore) return {};

  ContextFacts context;
  int contexts = 0;
  uint64_t timestamp = 0;
  bool has_tasks = false;
  bool has_range = command.ranges_field == 0;
  WireReader reader(request);
  for (WireField field; reader.Next(field);) {
    if (field.IsBytes(kContextField)) {
      // Parsers disagree on whether a second context is merged into the first or replaces it.
      if (++contexts > 1 || !ReadContext(field.bytes, context)) return {};
    } else if (field.IsVarint(command.timestamp_field)) {
      timestamp = field.value;
    } else if (field.IsBytes(command.tasks_field)) {
      has_tasks = true;
    } else if (field.IsBytes(command.ranges_field)) {
      has_range = true;
    }
  }
  if (reader.malformed()) return {};

  RequestFacts facts = context.facts;
  facts.read_class.coprocessor = command.queue == Queue::kCoprocessor;
  facts.for_leader = facts.route.region != 0 && !context.replica_read && !context.stale_read;
  facts.at_latest = timestamp == std::numeric_limits<uint64_t>::max();
  // Weaker isolation levels skip the leader's check of in-memory locks. A read without a range can
  // abort a follower. Only of one key is the latest value the same wherever it is read.
  facts.follower_may_serve = facts.route.region != 0 && !context.stale_read &&
                             context.snapshot_isolation && !has_tasks && has_range &&
                             timestamp != 0 && (!facts.at_latest || command.gauge == Gauge::kRead);
  facts.short_timeout = command.timestamp_field != 0 && facts.time_limit_ms != 0 &&
                        facts.time_limit_ms < kUsualReadLimitMs;
  return facts;
}

std::string AsFollowerRead(std::string_view request, const Peer& follower) {
  std::string out;
  WireReader reader(request);
  for (WireField field; reader.Next(field);) {
    if (field.IsBytes(kContextField)) {
      AppendBytesField(out, kContextField, FollowerContext(field.bytes, follower));
    } else {
      out.append(field.encoded);
    }
  }
  return out;
}

}  // namespace sidecar

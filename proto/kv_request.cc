#include "proto/kv_request.h"

#include <limits>

#include "proto/kv.pb.h"
#include "proto/wire.h"

namespace sidecar {
namespace {

using pb::Context;

constexpr uint32_t kContextField = pb::RawGetRequest::kContextFieldNumber;

struct ContextFacts {
  RequestFacts facts;
  bool any_replica = false;
  bool snapshot_isolation = true;
};

bool ReadContext(std::string_view context, ContextFacts& out) {
  Route& route = out.facts.route;
  WireReader reader(context);
  for (WireField field; reader.Next(field);) {
    switch (field.number) {
      case Context::kRegionIdFieldNumber:
        route.region = field.value;
        break;
      case Context::kRegionEpochFieldNumber:
        route.epoch = {FindVarint(field.bytes, pb::RegionEpoch::kConfVerFieldNumber),
                       FindVarint(field.bytes, pb::RegionEpoch::kVersionFieldNumber)};
        break;
      case Context::kPeerFieldNumber:
        route.peer = {FindVarint(field.bytes, pb::Peer::kIdFieldNumber),
                      FindVarint(field.bytes, pb::Peer::kStoreIdFieldNumber)};
        break;
      case Context::kIsolationLevelFieldNumber:
        out.snapshot_isolation = field.value == 0;
        break;
      case Context::kReplicaReadFieldNumber:
      case Context::kStaleReadFieldNumber:
        out.any_replica |= field.value != 0;
        break;
      case Context::kMaxExecutionDurationMsFieldNumber:
        out.facts.time_limit_ms = field.value;
        break;
      case Context::kResourceControlContextFieldNumber:
        out.facts.priority =
            FindVarint(field.bytes, Context::ResourceControl::kOverridePriorityFieldNumber);
        break;
      default:
        break;
    }
  }
  return !reader.malformed();
}

std::string FollowerContext(std::string_view context, const Peer& follower) {
  std::string out;
  WireReader reader(context);
  for (WireField field; reader.Next(field);) {
    if (field.number != Context::kPeerFieldNumber &&
        field.number != Context::kReplicaReadFieldNumber) {
      out.append(field.encoded);
    }
  }
  Context change;
  change.mutable_peer()->set_id(follower.id);
  change.mutable_peer()->set_store_id(follower.store);
  change.set_replica_read(true);
  change.AppendToString(&out);
  return out;
}

}  // namespace

RequestFacts InspectRequest(const Command& command, std::string_view request) {
  if (command.region_error_field == 0 || command.effect == Effect::kStore) return {};

  ContextFacts context;
  int contexts = 0;
  uint64_t timestamp = 0;
  bool has_tasks = false;
  WireReader reader(request);
  for (WireField field; reader.Next(field);) {
    if (field.IsBytes(kContextField)) {
      // Parsers disagree on whether a second context is merged into the first or replaces it.
      if (++contexts > 1 || !ReadContext(field.bytes, context)) return {};
    } else if (field.number == command.timestamp_field) {
      timestamp = field.value;
    } else if (field.number == command.tasks_field) {
      has_tasks = true;
    }
  }
  if (reader.malformed()) return {};

  RequestFacts facts = context.facts;
  facts.for_leader = facts.route.region != 0 && !context.any_replica;
  // The maximum timestamp reads "the latest", and a follower can apply a write before its leader
  // does, so a later read at the leader could go back in time. Weaker isolation levels skip the
  // leader's check of in-memory locks.
  facts.snapshot_read = facts.for_leader && context.snapshot_isolation && !has_tasks &&
                        timestamp != 0 && timestamp != std::numeric_limits<uint64_t>::max();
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

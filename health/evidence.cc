#include "health/evidence.h"

#include "proto/kv.pb.h"
#include "proto/wire.h"

namespace sidecar {
namespace {

// A client merges the occurrences of a message, which is to read them as one.
Reply ClassifyRegionError(std::string_view response, uint32_t number) {
  std::string encoded;
  WireReader reader(response);
  for (WireField field; reader.Next(field);) {
    if (field.IsBytes(number)) encoded.append(field.bytes);
  }
  pb::RegionError error;
  if (!error.ParseFromString(encoded)) return {ReplyKind::kOtherRejection};
  if (error.has_not_leader()) {
    const pb::Peer& leader = error.not_leader().leader();
    if (leader.id() == 0 || leader.store_id() == 0) return {ReplyKind::kNotLeader};
    return {ReplyKind::kNotLeader, Peer{leader.id(), leader.store_id()}};
  }
  if (error.has_region_not_found()) return {ReplyKind::kNoSuchRegion};
  if (error.has_epoch_not_match() || error.has_key_not_in_region()) return {ReplyKind::kStaleRange};
  if (error.has_store_not_match()) return {ReplyKind::kWrongStore};
  if (error.has_server_is_busy()) {
    const bool estimated = error.server_is_busy().estimated_wait_ms() != 0;
    return {estimated ? ReplyKind::kBusyWithWait : ReplyKind::kBusyNoWait};
  }
  return {ReplyKind::kOtherRejection};
}

// RawGet reports everything but region errors as text. It can quote a key, so it is never logged.
ProbeOutcome ClassifyRawGetError(std::string_view text) {
  const auto says = [&](std::string_view words) {
    return text.find(words) != std::string_view::npos;
  };
  // The column family is checked once there is a snapshot, and only a leader gives one.
  if (text.empty() || says("cf name")) return ProbeOutcome::kLeads;
  if (says("Api version in request does not match")) return ProbeOutcome::kWrongApi;
  if (says("timeout after")) return ProbeOutcome::kRejected;
  return ProbeOutcome::kInconclusive;
}

// The coprocessor parses a request and checks the locks in memory before it queues it.
bool IsCoprocessorError(std::string_view response) {
  return FindBytes(response, pb::CoprocessorResponse::kLockedFieldNumber) ||
         FindBytes(response, pb::CoprocessorResponse::kOtherErrorFieldNumber);
}

}  // namespace

Reply ClassifyReply(const Command& command, std::string_view response) {
  const uint32_t number = command.region_error_field;
  if (FindBytes(response, number)) return ClassifyRegionError(response, number);
  return {.may_skip_pool = command.queue == Queue::kCoprocessor && IsCoprocessorError(response)};
}

ProbeResult ClassifyProbeReply(const ReadClass& probe, std::string_view response) {
  const uint32_t number = probe.coprocessor
                              ? uint32_t{pb::CoprocessorResponse::kRegionErrorFieldNumber}
                              : uint32_t{pb::RawGetResponse::kRegionErrorFieldNumber};
  if (!FindBytes(response, number)) {
    if (probe.coprocessor) {
      return {IsCoprocessorError(response) ? ProbeOutcome::kInconclusive : ProbeOutcome::kLeads};
    }
    const auto text = FindBytes(response, pb::RawGetResponse::kErrorFieldNumber);
    return {ClassifyRawGetError(text.value_or(""))};
  }
  const Reply reply = ClassifyRegionError(response, number);
  switch (reply.kind) {
    case ReplyKind::kStaleRange:
      return {ProbeOutcome::kLeads};
    case ReplyKind::kWrongStore:
      return {ProbeOutcome::kWrongStore};
    case ReplyKind::kBusyNoWait:
      return {ProbeOutcome::kRejected};
    case ReplyKind::kBusyWithWait:
      return {ProbeOutcome::kQueueIsLong};
    default:
      return {ProbeOutcome::kAnswered, reply.leader};
  }
}

std::string_view NameOf(ProbeOutcome outcome) {
  switch (outcome) {
    case ProbeOutcome::kLeads:
    case ProbeOutcome::kAnswered:
      return "ok";
    case ProbeOutcome::kRejected:
    case ProbeOutcome::kQueueIsLong:
      return "rejected";
    case ProbeOutcome::kInconclusive:
    case ProbeOutcome::kWrongApi:
    case ProbeOutcome::kWrongStore:
    case ProbeOutcome::kNotSent:
      return "inconclusive";
    case ProbeOutcome::kUnanswered:
      return "unanswered";
    case ProbeOutcome::kUnreachable:
      return "unreachable";
  }
  return "";
}

std::optional<Signal> SignalOf(const Command& command, const Reply& reply) {
  if (!command.is_read() || command.queue == Queue::kOther || reply.may_skip_pool)
    return std::nullopt;
  switch (reply.kind) {
    // An evicted store leads nothing, so being turned away is the best that a read can do there.
    case ReplyKind::kServed:
    case ReplyKind::kNotLeader:
    case ReplyKind::kStaleRange:
      return Signal::kReadServed;
    case ReplyKind::kBusyNoWait:
      return Signal::kReadBusy;
    default:
      return std::nullopt;
  }
}

std::optional<Signal> SignalOf(ProbeOutcome outcome) {
  if (outcome == ProbeOutcome::kRejected) return Signal::kReadBusy;
  if (outcome == ProbeOutcome::kUnanswered) return Signal::kOverdue;
  if (outcome == ProbeOutcome::kUnreachable) return Signal::kTransportFailed;
  return std::nullopt;
}

}  // namespace sidecar

#include "tests/fuzz/wire_oracle.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <vector>

#include "health/evidence.h"
#include "proto/batch.h"
#include "proto/feed_messages.h"
#include "proto/kv_request.h"
#include "proto/made_up_replies.h"
#include "proto/wire.h"
#include "tests/fuzz/reference.pb.h"

namespace sidecar::oracle {
namespace {

using google::protobuf::MessageLite;
using google::protobuf::io::CodedInputStream;
using Format = google::protobuf::internal::WireFormatLite;

constexpr Peer kFollower{0x1234'5678'9ABC, 300};

Verdict Agreed() { return {.compared = true}; }
Verdict Differs(const char* what) { return {true, what}; }

struct Field {
  int number = 0;
  bool delimited = false;
  std::string_view encoded;
  std::string bytes;
  std::string_view group;  // What follows the first tag, if it is a group.
};

// The top-level fields as Protobuf cuts them, up to the first that it cannot.
std::vector<Field> FieldsOf(std::string_view message) {
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                          static_cast<int>(message.size()));
  std::vector<Field> fields;
  for (int start = 0; const uint32_t tag = stream.ReadTag(); start = stream.CurrentPosition()) {
    Field field{Format::GetTagFieldNumber(tag),
                Format::GetTagWireType(tag) == Format::WIRETYPE_LENGTH_DELIMITED};
    const int after_tag = stream.CurrentPosition();
    if (!(field.delimited ? Format::ReadBytes(&stream, &field.bytes)
                          : Format::SkipField(&stream, tag))) {
      break;
    }
    field.encoded = message.substr(start, stream.CurrentPosition() - start);
    if (Format::GetTagWireType(tag) == Format::WIRETYPE_START_GROUP) {
      field.group = field.encoded.substr(after_tag - start);
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

// C++ drops the bits of a tag past the 32nd, though no field can have such a number.
bool HasOversizedTag(std::string_view message, int depth = 4) {
  constexpr size_t kTagBytes = 5;
  return depth > 0 && std::ranges::any_of(FieldsOf(message), [&](const Field& field) {
           const std::string_view tag = field.encoded.substr(0, kTagBytes);
           const auto continues = [](char byte) { return (byte & 0x80) != 0; };
           return (std::ranges::find_if_not(tag, continues) - tag.begin() == kTagBytes - 1 &&
                   tag.back() > 0x0F) ||
                  HasOversizedTag(field.bytes, depth - 1) || HasOversizedTag(field.group, depth);
         });
}

bool Parse(std::string_view bytes, MessageLite& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

bool IsValid(std::string_view bytes, MessageLite& message) {
  return Parse(bytes, message) && !HasOversizedTag(bytes);
}

template <typename Message>
bool ReadsAs(std::string_view bytes, const Message& expected) {
  Message read;
  return Parse(bytes, read) && read.SerializeAsString() == expected.SerializeAsString();
}

// Parsers disagree on whether a second such message is merged into the first or replaces it.
bool Repeats(std::string_view message, std::initializer_list<int> numbers) {
  const std::vector<Field> fields = FieldsOf(message);
  return std::ranges::any_of(numbers, [&](int number) {
    return std::ranges::count_if(fields, [&](const Field& field) {
             return field.delimited && field.number == number;
           }) > 1;
  });
}

Peer PeerOf(const reference::Peer& peer) { return {peer.id(), peer.store_id()}; }

// An entry with several commands, or with one and an unknown message, must name none.
bool Matches(const BatchEntry& entry, const reference::Batch::Entry& expected) {
  if (!ReadsAs(entry.encoded, expected)) return false;
  std::vector<Field> commands = FieldsOf(entry.encoded);
  std::erase_if(commands, [](const Field& field) { return !field.delimited; });
  if (commands.size() != 1) return entry.tag == 0;
  const auto known = static_cast<uint32_t>(expected.command_case());
  return entry.tag == (known != 0 ? known : static_cast<uint32_t>(commands[0].number)) &&
         entry.body == commands[0].bytes;
}

bool IsAmbiguousRequest(std::string_view request) {
  return Repeats(request, {1}) || std::ranges::any_of(FieldsOf(request), [](const Field& field) {
           return field.number == 1 && Repeats(field.bytes, {2, 3, 28});
         });
}

template <typename Request>
RequestFacts FactsOf(const Request& request) {
  const reference::Context& context = request.context();
  const auto& control = context.resource_control_context();
  RequestFacts facts{
      .route = {context.region_id(),
                {context.region_epoch().conf_ver(), context.region_epoch().version()},
                PeerOf(context.peer())},
      .time_limit_ms = context.max_execution_duration_ms(),
      .read_class = {.priority =
                         static_cast<uint8_t>(context.priority() <= 2 ? context.priority() : 0),
                     .group_priority = static_cast<uint8_t>(
                         control.override_priority() <= 16 ? control.override_priority() : 0),
                     .group = GroupName(control.resource_group_name())},
      .for_leader = context.region_id() != 0 && !context.replica_read() && !context.stale_read()};
  if constexpr (requires { request.timestamp(); }) {
    const bool reads_one_key = std::is_same_v<Request, reference::GetRequest>;
    facts.follower_may_serve = context.region_id() != 0 && !context.stale_read() &&
                               context.isolation_level() == 0 && request.timestamp() != 0 &&
                               (reads_one_key || request.timestamp() != UINT64_MAX);
  }
  if constexpr (requires { request.ranges(); })
    facts.follower_may_serve &= !request.ranges().empty();
  if constexpr (requires { request.tasks(); }) {
    facts.follower_may_serve &= request.tasks().empty();
    facts.read_class.coprocessor = true;
  }
  return facts;
}

template <typename Request>
Verdict OnRequest(std::string_view method, std::string_view bytes) {
  const RequestFacts facts = InspectRequest(*FindCommand(method), bytes);
  const std::string rewritten = AsFollowerRead(bytes, kFollower);
  Request request;
  if (!IsValid(bytes, request)) return {};

  const RequestFacts expected = IsAmbiguousRequest(bytes) ? RequestFacts() : FactsOf(request);
  if (facts.route != expected.route) return Differs("a request's route");
  if (facts.time_limit_ms != expected.time_limit_ms) return Differs("a request's time limit");
  if (facts.read_class != expected.read_class) return Differs("a request's read class");
  if (facts.for_leader != expected.for_leader) return Differs("whether it is for the leader");
  if (facts.follower_may_serve != expected.follower_may_serve)
    return Differs("whether a follower may serve");
  if (!facts.follower_may_serve) return Agreed();

  reference::Context& context = *request.mutable_context();
  context.clear_peer();
  context.mutable_peer()->set_id(kFollower.id);
  context.mutable_peer()->set_store_id(kFollower.store);
  context.set_replica_read(true);
  return ReadsAs(rewritten, request) ? Agreed() : Differs("the follower read");
}

template <typename Response>
Reply ReplyOf(const Response& response) {
  using enum ReplyKind;
  if (!response.has_region_error()) return {kServed};
  const reference::RegionError& error = response.region_error();
  if (error.has_not_leader()) {
    const Peer leader = PeerOf(error.not_leader().leader());
    return leader.id != 0 && leader.store != 0 ? Reply{kNotLeader, leader} : Reply{kNotLeader};
  }
  if (error.has_region_not_found()) return {kNoSuchRegion};
  if (error.has_epoch_not_match() || error.has_key_not_in_region()) return {kStaleRange};
  if (error.has_store_not_match()) return {kWrongStore};
  if (!error.has_server_is_busy()) return {kOtherRejection};
  return {error.server_is_busy().estimated_wait_ms() == 0 ? kBusyNoWait : kBusyWithWait};
}

template <typename Response>
Verdict OnReply(std::string_view method, std::string_view bytes, Response& response) {
  const Reply reply = ClassifyReply(*FindCommand(method), bytes);
  if (!IsValid(bytes, response)) return {};
  const Reply expected = ReplyOf(response);
  return reply.kind == expected.kind && reply.leader == expected.leader
             ? Agreed()
             : Differs("a reply's region error");
}

bool Names(const reference::Whereabouts& details, RegionId region, const Peer& leader) {
  return details.region_id() == region && PeerOf(details.leader()) == leader;
}

template <typename Response>
bool MakesUpReplies(std::string_view method, RegionId region, const Peer& leader) {
  Response moved;
  Response gone;
  return Parse(NotLeaderReply(*FindCommand(method), region, leader), moved) &&
         Parse(RegionNotFoundReply(*FindCommand(method), region), gone) &&
         ReplyOf(moved).kind == ReplyKind::kNotLeader &&
         ReplyOf(gone).kind == ReplyKind::kNoSuchRegion &&
         Names(moved.region_error().not_leader(), region, leader) &&
         Names(gone.region_error().region_not_found(), region, {});
}

bool MakesUpFeedError(const SubscriptionKey& key, const std::optional<Peer>& leader) {
  reference::FeedEvents message;
  if (!Parse(FeedError(key, leader), message) || message.events_size() != 1) return false;
  const reference::FeedEvent& event = message.events(0);
  const reference::FeedEvent::Error& error = event.error();
  return SubscriptionKey{event.request_id(), event.region_id()} == key &&
         error.has_not_leader() == leader.has_value() &&
         error.has_region_not_found() != leader.has_value() &&
         Names(leader ? error.not_leader() : error.region_not_found(), key.region,
               leader.value_or(Peer()));
}

}  // namespace

Verdict OnFields(std::string_view bytes) {
  std::vector<WireField> fields;
  WireReader reader(bytes);
  for (WireField field; reader.Next(field);) fields.push_back(field);
  if (reference::Opaque message; !IsValid(bytes, message)) return {};
  const auto same = [](const WireField& field, const Field& expected) {
    return field.encoded == expected.encoded && field.bytes == expected.bytes &&
           field.number == static_cast<uint32_t>(expected.number);
  };
  return !reader.malformed() && std::ranges::equal(fields, FieldsOf(bytes), same)
             ? Agreed()
             : Differs("where the fields begin and end");
}

Verdict OnBatch(std::string_view bytes) {
  std::vector<BatchEntry> entries;
  const bool accepted = ParseBatch(bytes, entries).ok();
  reference::Batch batch;
  if (!IsValid(bytes, batch)) return {};
  if (accepted != (batch.entries_size() == batch.ids_size())) return Differs("a batch's validity");
  if (!accepted) return Agreed();
  if (!std::ranges::equal(entries, batch.ids(), {}, &BatchEntry::id)) return Differs("the ids");
  if (!std::ranges::equal(entries, batch.entries(), Matches)) return Differs("a command");
  if (!ReadsAs(BuildBatch(entries, bytes), batch)) return Differs("a rebuilt batch");

  const int kept = batch.ids_size() / 2;
  batch.mutable_entries()->DeleteSubrange(kept, batch.ids_size() - kept);
  batch.mutable_ids()->Truncate(kept);
  return ReadsAs(BuildBatch(std::span(entries).first(kept), bytes), batch)
             ? Agreed()
             : Differs("a batch with commands taken out");
}

Verdict OnGet(std::string_view bytes) { return OnRequest<reference::GetRequest>("KvGet", bytes); }

Verdict OnBatchGet(std::string_view bytes) {
  return OnRequest<reference::BatchGetRequest>("KvBatchGet", bytes);
}

Verdict OnCoprocessor(std::string_view bytes) {
  return OnRequest<reference::CoprocessorRequest>("Coprocessor", bytes);
}

Verdict OnPrewrite(std::string_view bytes) {
  return OnRequest<reference::PrewriteRequest>("KvPrewrite", bytes);
}

Verdict OnResponse(std::string_view bytes) {
  const ProbeResult probe = ClassifyProbeReply({}, bytes);
  reference::Response response;
  Verdict verdict = OnReply("KvCommit", bytes, response);
  if (!verdict.compared || !verdict.disagreement.empty()) return verdict;
  const ProbeResult expected = ClassifyProbeReply({}, response.SerializeAsString());
  return probe.outcome == expected.outcome && probe.leader == expected.leader
             ? Agreed()
             : Differs("a probe's outcome");
}

Verdict OnCoprocessorResponse(std::string_view bytes) {
  reference::CoprocessorResponse response;
  return OnReply("Coprocessor", bytes, response);
}

Verdict OnFeedRequest(std::string_view bytes) {
  using enum FeedRequest::Kind;
  const FeedRequest facts = InspectFeedRequest(bytes);
  reference::FeedRequest request;
  if (!IsValid(bytes, request) || Repeats(bytes, {1})) return {};
  if (request.has_notify_txn_status()) {
    return facts.kind == kOther ? Agreed() : Differs("a feed request that is no subscription");
  }
  const bool ends = request.has_deregister() || request.region_id() == 0;
  return facts.kind == (ends ? kDeregister : kRegister) &&
                 facts.key == SubscriptionKey{request.request_id(), request.region_id()} &&
                 facts.client_version == request.header().ticdc_version()
             ? Agreed()
             : Differs("a feed request");
}

Verdict OnFeedEvent(std::string_view bytes) {
  using enum FeedEvent::Error;
  constexpr int kInitialized = 5;
  const FeedEvent facts = InspectFeedEvent(bytes);
  const bool initializes = facts.initializes();
  reference::FeedEvent event;
  if (!IsValid(bytes, event) || Repeats(bytes, {3, 5})) return {};
  if (facts.key != SubscriptionKey{event.request_id(), event.region_id()}) {
    return Differs("an event's subscription");
  }
  const bool elsewhere = event.error().has_not_leader() || event.error().has_region_not_found();
  const FeedEvent::Error error = elsewhere ? kNotLedHere : kOther;
  if (facts.error != (event.has_error() ? error : kNone)) return Differs("an event's error");
  const auto ends_scan = [](const auto& row) { return row.type() == kInitialized; };
  return initializes == std::ranges::any_of(event.entries().rows(), ends_scan)
             ? Agreed()
             : Differs("whether an event ends its scan");
}

Verdict OnMadeUpMessages(RegionId region, const Peer& leader, uint64_t request) {
  if (!MakesUpReplies<reference::Response>("KvCommit", region, leader) ||
      !MakesUpReplies<reference::CoprocessorResponse>("Coprocessor", region, leader)) {
    return Differs("a made-up reply");
  }
  return MakesUpFeedError({request, region}, leader) && MakesUpFeedError({request, region}, {})
             ? Agreed()
             : Differs("a made-up feed error");
}

}  // namespace sidecar::oracle

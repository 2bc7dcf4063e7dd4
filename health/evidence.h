// The one classifier: what a store's reply says about the region, and about the store.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "health/time.h"
#include "proto/commands.h"
#include "proto/ids.h"
#include "proto/read_class.h"

namespace sidecar {

// client-go sleeps up to so long on a busy reply, and meanwhile provokes no other.
inline constexpr Duration kBusyMemory = 10s;

enum class ReplyKind : uint8_t {
  kServed,         // No region error.
  kNotLeader,      // Possibly with the store's own view of the leader.
  kNoSuchRegion,   // The store has no replica of it.
  kStaleRange,     // The epoch or key is outdated. Only a leader gets as far as checking that.
  kBusyNoWait,     // A stuck read pool, or throttling: the reply alone cannot tell.
  kBusyWithWait,   // Throttling.
  kWrongStore,     // Another store answers at this address.
  kOtherRejection  // Any other region error.
};

struct Reply {
  ReplyKind kind = ReplyKind::kServed;
  std::optional<Peer> leader;  // With kNotLeader.
  bool may_skip_pool = false;  // The store can give this reply while its read pools are stuck.
};

Reply ClassifyReply(const Command& command, std::string_view response);

// How one of the sidecar's own reads ended.
enum class ProbeOutcome : uint8_t {
  kLeads,         // It went through the read pool, and the peer is the leader.
  kAnswered,      // It went through the read pool, and the peer is not known to lead.
  kRejected,      // Busy, or timed out inside the store.
  kQueueIsLong,   // It was not to wait in a long queue, and there is one.
  kInconclusive,  // An answer that says nothing about the read path.
  kWrongApi,      // The read pool works, but the store speaks the other API version.
  kWrongStore,    // Another store answered.
  kUnanswered,    // Nothing came back in time.
  kUnreachable,   // The transport failed.
  kNotSent,       // This host lacked the means, which says nothing of the store.
};

struct ProbeResult {
  ProbeOutcome outcome = ProbeOutcome::kInconclusive;
  std::optional<Peer> leader;  // The peer's view, if it does not lead itself.
};

ProbeResult ClassifyProbeReply(const ReadClass& probe, std::string_view response);
std::string_view NameOf(ProbeOutcome outcome);

// A request with no reply for this long makes the sidecar look at its store.
inline constexpr Duration kOverdue = 300ms;

// What a client's traffic shows about a store.
enum class Signal : uint8_t { kReadServed, kReadBusy, kOverdue, kTransportFailed };
inline constexpr size_t kSignalCount = 4;

// Nothing for writes, for throttling and for whatever else says nothing about the read pools.
std::optional<Signal> SignalOf(const Command& command, const Reply& reply);

// A lookup is a read like any other, and says as much about the store that it went to.
std::optional<Signal> SignalOf(ProbeOutcome outcome);

// A read that the store should be able to answer, so that probes fare as the client's reads do.
struct ProbeTarget {
  Route route;
  ReadClass read_class;
};

struct Evidence {
  Signal signal = Signal::kReadServed;
  Instant sent_at;  // When the request that it stems from was sent.
  ProbeTarget target;
};

}  // namespace sidecar

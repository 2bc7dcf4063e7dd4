// The one table of TiKV commands. A new command is one row in commands.cc.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace sidecar {

inline constexpr std::string_view kKvServicePrefix = "/tikvpb.Tikv/";
inline constexpr std::string_view kBatchMethod = "BatchCommands";
// The metadata that has a store pass a call on to another.
inline constexpr std::string_view kForwardedHost = "tikv-forwarded-host";
inline constexpr uint32_t kEmptyCommandTag = 255;

// What it takes to carry a command out twice, or not at all.
enum class CommandKind : uint8_t {
  kRead,        // Changes nothing.
  kTxnWrite,    // Belongs to a transaction, and so is safe for the client to repeat.
  kTxnOutcome,  // A kTxnWrite that may decide its transaction: Prewrite and Commit.
  kWrite,       // A repeat may apply twice.
  kStore,       // Addresses the store, not a region.
};

// Where a command waits for a thread in the store.
enum class Queue : uint8_t { kStorage, kCoprocessor, kOther };

// The commands whose time says something of the store, and not of the data or of a lock's holder.
enum class Gauge : uint8_t { kRead, kWrite, kNone };

struct Command {
  std::string_view method;  // Under kKvServicePrefix; empty if it exists in batches only.
  uint32_t batch_tag = 0;   // 0 if it cannot be batched.
  CommandKind kind = CommandKind::kWrite;
  uint32_t region_error_field = 1;  // In the response; 0 if it has none.
  uint32_t timestamp_field = 0;     // In the request, for the reads that a follower may serve.
  uint32_t ranges_field = 0;  // In such a read, for its list of keys or ranges, if it has a list.
  uint32_t tasks_field = 0;   // In the request, for sub-requests that name their own peers.
  Queue queue = Queue::kStorage;  // Of a read.
  Gauge gauge = Gauge::kNone;
  // As a unary call. Otherwise a store that is asked to pass it on carries it out itself.
  bool forwardable = true;
  // client-rust never retries this command after a gRPC error, but does after RegionNotFound.
  bool gives_up_on_transport_error = false;

  bool is_read() const { return kind == CommandKind::kRead; }
};

std::span<const Command> AllCommands();

// Null for a method that is not in the table.
const Command* FindCommand(std::string_view method);

// An unknown tag gets the cautious answer: a write that no region error can be made up for.
const Command& CommandForTag(uint32_t batch_tag);

}  // namespace sidecar

#include "proto/commands.h"

#include <algorithm>
#include <array>

namespace sidecar {
namespace {

using enum CommandKind;

constexpr auto kCommands = std::to_array<Command>({
    {.method = "", .batch_tag = kEmptyCommandTag, .kind = kStore, .region_error_field = 0},
    {.method = "BroadcastTxnStatus",
     .batch_tag = 40,
     .kind = kStore,
     .region_error_field = 0,
     .forwardable = false},
    {.method = "Coprocessor",
     .batch_tag = 22,
     .kind = kRead,
     .region_error_field = 2,
     .timestamp_field = 7,
     .ranges_field = 4,
     .tasks_field = 11,
     .queue = Queue::kCoprocessor},
    {.method = "DelegateCoprocessor",
     .kind = kRead,
     .region_error_field = 3,
     .queue = Queue::kOther,
     .forwardable = false},
    {.method = "GetHealthFeedback", .batch_tag = 39, .kind = kStore, .forwardable = false},
    {.method = "KVPessimisticRollback", .batch_tag = 24, .kind = kTxnWrite},
    {.method = "KvBatchGet",
     .batch_tag = 7,
     .kind = kRead,
     .timestamp_field = 3,
     .ranges_field = 2},
    {.method = "KvBatchRollback", .batch_tag = 8, .kind = kTxnWrite},
    {.method = "KvBufferBatchGet", .batch_tag = 38, .kind = kRead},
    {.method = "KvCheckSecondaryLocks", .batch_tag = 33, .kind = kTxnWrite},
    {.method = "KvCheckTxnStatus", .batch_tag = 25, .kind = kTxnWrite},
    {.method = "KvCleanup", .batch_tag = 6, .kind = kTxnWrite},
    {.method = "KvCommit", .batch_tag = 4, .kind = kTxnOutcome, .gauge = Gauge::kWrite},
    {.method = "KvDeleteRange", .batch_tag = 12, .kind = kWrite},
    {.method = "KvFlashbackToVersion", .batch_tag = 35, .kind = kWrite, .forwardable = false},
    {.method = "KvFlush", .batch_tag = 37, .kind = kTxnWrite},
    {.method = "KvGC", .batch_tag = 11, .kind = kWrite, .forwardable = false},
    {.method = "KvGet", .batch_tag = 1, .kind = kRead, .timestamp_field = 3, .gauge = Gauge::kRead},
    // Its request has no context, so it is never steered.
    {.method = "KvImport",
     .batch_tag = 5,
     .kind = kWrite,
     .region_error_field = 0,
     .forwardable = false},
    {.method = "KvPessimisticLock", .batch_tag = 23, .kind = kTxnWrite},
    {.method = "KvPrepareFlashbackToVersion",
     .batch_tag = 36,
     .kind = kWrite,
     .forwardable = false},
    {.method = "KvPrewrite", .batch_tag = 3, .kind = kTxnOutcome, .gauge = Gauge::kWrite},
    {.method = "KvResolveLock", .batch_tag = 10, .kind = kTxnWrite},
    {.method = "KvScan", .batch_tag = 2, .kind = kRead, .timestamp_field = 4},
    {.method = "KvScanLock", .batch_tag = 9, .kind = kRead},
    {.method = "KvTxnHeartBeat", .batch_tag = 26, .kind = kTxnWrite},
    // These two run in the scheduler of writes.
    {.method = "MvccGetByKey", .kind = kRead, .queue = Queue::kOther},
    {.method = "MvccGetByStartTs", .kind = kRead, .queue = Queue::kOther},
    {.method = "RawBatchDelete", .batch_tag = 18, .kind = kWrite},
    {.method = "RawBatchGet", .batch_tag = 14, .kind = kRead},
    {.method = "RawBatchPut", .batch_tag = 16, .kind = kWrite},
    {.method = "RawBatchScan", .batch_tag = 21, .kind = kRead},
    {.method = "RawChecksum", .kind = kRead},
    {.method = "RawCompareAndSwap", .kind = kWrite},
    {.method = "RawCoprocessor", .batch_tag = 34, .kind = kWrite, .forwardable = false},
    {.method = "RawDelete", .batch_tag = 17, .kind = kWrite},
    {.method = "RawDeleteRange", .batch_tag = 20, .kind = kWrite},
    {.method = "RawGet", .batch_tag = 13, .kind = kRead, .gauge = Gauge::kRead},
    {.method = "RawGetKeyTTL", .kind = kRead},
    {.method = "RawPut", .batch_tag = 15, .kind = kWrite, .gauge = Gauge::kWrite},
    {.method = "RawScan", .batch_tag = 19, .kind = kRead, .gives_up_on_transport_error = true},
    {.method = "SplitRegion", .kind = kWrite},
    {.method = "UnsafeDestroyRange", .kind = kWrite, .forwardable = false},
});
static_assert(std::ranges::is_sorted(kCommands, {}, &Command::method));

constexpr Command kUnknownCommand{.kind = kWrite, .region_error_field = 0};

constexpr auto kByTag = [] {
  std::array<const Command*, 256> by_tag{};
  by_tag.fill(&kUnknownCommand);
  for (const Command& command : kCommands) {
    if (command.batch_tag != 0) by_tag.at(command.batch_tag) = &command;
  }
  return by_tag;
}();

}  // namespace

std::span<const Command> AllCommands() { return kCommands; }

const Command* FindCommand(std::string_view method) {
  const auto* found = std::ranges::lower_bound(kCommands, method, {}, &Command::method);
  return found != kCommands.end() && !method.empty() && found->method == method ? found : nullptr;
}

const Command& CommandForTag(uint32_t batch_tag) {
  return batch_tag < kByTag.size() ? *kByTag[batch_tag] : kUnknownCommand;
}

}  // namespace sidecar

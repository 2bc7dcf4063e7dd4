#include "proto/commands.h"

#include <algorithm>
#include <array>

namespace sidecar {
namespace {

using enum Effect;

constexpr auto kCommands = std::to_array<Command>({
    {.method = "", .batch_tag = 255, .effect = kStore, .region_error_field = 0},
    {.method = "BroadcastTxnStatus", .batch_tag = 40, .effect = kStore, .region_error_field = 0},
    {.method = "Coprocessor",
     .batch_tag = 22,
     .effect = kRead,
     .region_error_field = 2,
     .timestamp_field = 7,
     .ranges_field = 4,
     .tasks_field = 11,
     .queue = Queue::kCoprocessor},
    {.method = "DelegateCoprocessor",
     .effect = kRead,
     .region_error_field = 3,
     .queue = Queue::kOther},
    {.method = "GetHealthFeedback", .batch_tag = 39, .effect = kStore},
    {.method = "KVPessimisticRollback", .batch_tag = 24, .effect = kTxnWrite},
    {.method = "KvBatchGet",
     .batch_tag = 7,
     .effect = kRead,
     .timestamp_field = 3,
     .ranges_field = 2},
    {.method = "KvBatchRollback", .batch_tag = 8, .effect = kTxnWrite},
    {.method = "KvBufferBatchGet", .batch_tag = 38, .effect = kRead},
    {.method = "KvCheckSecondaryLocks", .batch_tag = 33, .effect = kTxnWrite},
    {.method = "KvCheckTxnStatus", .batch_tag = 25, .effect = kTxnWrite},
    {.method = "KvCleanup", .batch_tag = 6, .effect = kTxnWrite},
    {.method = "KvCommit", .batch_tag = 4, .effect = kTxnOutcome},
    {.method = "KvDeleteRange", .batch_tag = 12, .effect = kWrite},
    {.method = "KvFlashbackToVersion", .batch_tag = 35, .effect = kWrite},
    {.method = "KvFlush", .batch_tag = 37, .effect = kTxnWrite},
    {.method = "KvGC", .batch_tag = 11, .effect = kWrite},
    {.method = "KvGet", .batch_tag = 1, .effect = kRead, .timestamp_field = 3},
    // Its request has no context, so it is never steered.
    {.method = "KvImport", .batch_tag = 5, .effect = kWrite, .region_error_field = 0},
    {.method = "KvPessimisticLock", .batch_tag = 23, .effect = kTxnWrite},
    {.method = "KvPrepareFlashbackToVersion", .batch_tag = 36, .effect = kWrite},
    {.method = "KvPrewrite", .batch_tag = 3, .effect = kTxnOutcome},
    {.method = "KvResolveLock", .batch_tag = 10, .effect = kTxnWrite},
    {.method = "KvScan", .batch_tag = 2, .effect = kRead, .timestamp_field = 4},
    {.method = "KvScanLock", .batch_tag = 9, .effect = kRead},
    {.method = "KvTxnHeartBeat", .batch_tag = 26, .effect = kTxnWrite},
    // These two run in the scheduler of writes.
    {.method = "MvccGetByKey", .effect = kRead, .queue = Queue::kOther},
    {.method = "MvccGetByStartTs", .effect = kRead, .queue = Queue::kOther},
    {.method = "RawBatchDelete", .batch_tag = 18, .effect = kWrite},
    {.method = "RawBatchGet", .batch_tag = 14, .effect = kRead},
    {.method = "RawBatchPut", .batch_tag = 16, .effect = kWrite},
    {.method = "RawBatchScan", .batch_tag = 21, .effect = kRead},
    {.method = "RawChecksum", .effect = kRead},
    {.method = "RawCompareAndSwap", .effect = kWrite},
    {.method = "RawCoprocessor", .batch_tag = 34, .effect = kWrite},
    {.method = "RawDelete", .batch_tag = 17, .effect = kWrite},
    {.method = "RawDeleteRange", .batch_tag = 20, .effect = kWrite},
    {.method = "RawGet", .batch_tag = 13, .effect = kRead},
    {.method = "RawGetKeyTTL", .effect = kRead},
    {.method = "RawPut", .batch_tag = 15, .effect = kWrite},
    {.method = "RawScan", .batch_tag = 19, .effect = kRead, .gives_up_on_transport_error = true},
    {.method = "SplitRegion", .effect = kWrite},
    {.method = "UnsafeDestroyRange", .effect = kWrite},
});
static_assert(std::ranges::is_sorted(kCommands, {}, &Command::method));

constexpr Command kUnknownCommand{.effect = kWrite, .region_error_field = 0};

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

// The envelope of BatchCommands. Requests and responses share it: a list of commands, and a
// parallel list of ids.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sidecar {

inline constexpr size_t kMaxBatchEntries = 1U << 18U;

struct BatchEntry {
  uint64_t id = 0;
  uint32_t tag = 0;          // Which command; 0 if the entry names none, or more than one.
  std::string_view body;     // The command's own message.
  std::string_view encoded;  // The entry as it came: `body` under its tag, and unknown fields.
};

// Replaces `entries` with views into `batch`. A store's replies now and then bring its slow score.
absl::Status ParseBatch(std::string_view batch, std::vector<BatchEntry>& entries,
                        uint64_t* slow_score = nullptr);

// A batch of `entries`, with every other field of `envelope` (load, health feedback, send time).
std::string BuildBatch(std::span<const BatchEntry> entries, std::string_view envelope = {});

// Adds one command to the end of `batch`.
void AppendToBatch(std::string& batch, uint64_t id, uint32_t tag, std::string_view body);

// What BatchEntry::encoded is for `body`. An empty `encoded` fails its one request at the client.
std::string EncodeBatchEntry(uint32_t tag, std::string_view body);

}  // namespace sidecar

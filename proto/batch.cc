#include "proto/batch.h"

#include <absl/strings/str_cat.h>

#include "proto/wire.h"

namespace sidecar {
namespace {

constexpr uint32_t kEntriesField = 1;
constexpr uint32_t kIdsField = 2;
constexpr uint32_t kHealthFeedbackField = 4;
constexpr uint32_t kSlowScoreField = 3;

// Ids may come before their commands, so each list fills the entries at its own pace.
class BatchParser {
 public:
  explicit BatchParser(std::vector<BatchEntry>& entries) : entries_(entries) { entries_.clear(); }

  absl::Status Parse(std::string_view batch, uint64_t* slow_score) {
    WireReader reader(batch);
    bool sound = true;
    for (WireField field; sound && reader.Next(field);) {
      if (field.IsBytes(kEntriesField)) {
        sound = AddCommand(field.bytes);
      } else if (field.IsBytes(kIdsField)) {
        sound = AddPackedIds(field.bytes);
      } else if (field.IsVarint(kIdsField)) {
        sound = AddId(field.value);
      } else if (field.IsBytes(kHealthFeedbackField) && slow_score != nullptr) {
        *slow_score = FindVarint(field.bytes, kSlowScoreField);
      }
    }
    if (entries_.size() > kMaxBatchEntries) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a batch is over the limit of ", kMaxBatchEntries, " commands"));
    }
    if (!sound || reader.malformed()) {
      return absl::InternalError("malformed batch: not valid protobuf");
    }
    if (commands_ != ids_) {
      return absl::InternalError(
          absl::StrCat("malformed batch: ", commands_, " commands but ", ids_, " ids"));
    }
    return absl::OkStatus();
  }

 private:
  BatchEntry& At(size_t index) {
    return index < entries_.size() ? entries_[index] : entries_.emplace_back();
  }

  bool AddCommand(std::string_view encoded) {
    BatchEntry& entry = At(commands_++);
    entry.encoded = encoded;
    int candidates = 0;
    WireReader reader(encoded);
    for (WireField field; reader.Next(field);) {
      if (field.type != WireType::kBytes) continue;
      entry.tag = ++candidates == 1 ? field.number : 0;
      entry.body = field.bytes;
    }
    return !reader.malformed() && commands_ <= kMaxBatchEntries;
  }

  bool AddId(uint64_t id) {
    At(ids_++).id = id;
    return ids_ <= kMaxBatchEntries;
  }

  bool AddPackedIds(std::string_view packed) {
    while (!packed.empty()) {
      uint64_t id = 0;
      if (!TakeVarint(packed, id) || !AddId(id)) return false;
    }
    return true;
  }

  std::vector<BatchEntry>& entries_;
  size_t commands_ = 0;
  size_t ids_ = 0;
};

}  // namespace

absl::Status ParseBatch(std::string_view batch, std::vector<BatchEntry>& entries,
                        uint64_t* slow_score) {
  return BatchParser(entries).Parse(batch, slow_score);
}

std::string BuildBatch(std::span<const BatchEntry> entries, std::string_view envelope) {
  std::string batch;
  std::string ids;
  for (const BatchEntry& entry : entries) {
    AppendBytesField(batch, kEntriesField, entry.encoded);
    AppendVarint(ids, entry.id);
  }
  if (!ids.empty()) AppendBytesField(batch, kIdsField, ids);
  WireReader reader(envelope);
  for (WireField field; reader.Next(field);) {
    if (!field.IsBytes(kEntriesField) && !field.IsBytes(kIdsField) && !field.IsVarint(kIdsField)) {
      batch.append(field.encoded);
    }
  }
  return batch;
}

void AppendToBatch(std::string& batch, uint64_t id, uint32_t tag, std::string_view body) {
  // Each of these is short enough to need no allocation.
  std::string head;
  AppendBytesHead(head, tag, body.size());
  AppendBytesHead(batch, kEntriesField, head.size() + body.size());
  batch.append(head).append(body);
  std::string packed_id;
  AppendVarint(packed_id, id);
  AppendBytesField(batch, kIdsField, packed_id);
}

std::string EncodeBatchEntry(uint32_t tag, std::string_view body) {
  std::string encoded;
  AppendBytesField(encoded, tag, body);
  return encoded;
}

}  // namespace sidecar

#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "proto/batch.h"

namespace sidecar {

// Per request, and per worker. A request past either is not kept, which only means that it cannot
// be sent a second time.
inline constexpr size_t kMaxKeptRequestBytes = size_t{1} << 20U;
inline constexpr size_t kMaxKeptBytes = size_t{64} << 20U;

// A copy of one request or reply, counted against its worker's total.
class KeptBytes {
 public:
  KeptBytes() = default;
  KeptBytes(KeptBytes&& other) noexcept { *this = std::move(other); }
  KeptBytes& operator=(KeptBytes&& other) noexcept {
    encoded_.swap(other.encoded_);
    std::swap(body_offset_, other.body_offset_);
    std::swap(body_size_, other.body_size_);
    std::swap(total_, other.total_);
    return *this;
  }
  ~KeptBytes() {
    if (total_ != nullptr) *total_ -= encoded_.size();
  }

  // `entry.body` must lie within `entry.encoded`.
  static KeptBytes Of(const BatchEntry& entry, size_t& total) {
    KeptBytes kept;
    const size_t size = entry.encoded.size();
    if (size > kMaxKeptRequestBytes || total + size > kMaxKeptBytes) return kept;
    kept.encoded_ = entry.encoded;
    kept.body_offset_ = static_cast<uint32_t>(entry.body.data() - entry.encoded.data());
    kept.body_size_ = static_cast<uint32_t>(entry.body.size());
    kept.total_ = &total;
    total += size;
    return kept;
  }

  explicit operator bool() const { return total_ != nullptr; }
  std::string_view encoded() const { return encoded_; }
  std::string_view body() const { return encoded().substr(body_offset_, body_size_); }

 private:
  std::string encoded_;
  uint32_t body_offset_ = 0;
  uint32_t body_size_ = 0;
  size_t* total_ = nullptr;
};

}  // namespace sidecar

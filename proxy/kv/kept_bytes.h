#pragma once

#include "proto/batch.h"
#include "proxy/transport/byte_queue.h"

namespace sidecar {

// A larger request is not kept, nor is any while buffers are tight. That only means that it cannot
// be sent a second time.
inline constexpr size_t kMaxKeptRequestBytes = size_t{1} << 20U;

// A copy of one request or reply.
class KeptBytes {
 public:
  // `entry.body` must lie within `entry.encoded`, unless that is empty.
  static KeptBytes Of(const BatchEntry& entry) {
    KeptBytes kept;
    if (entry.encoded.empty() || entry.encoded.size() > kMaxKeptRequestBytes || BuffersAreTight())
      return kept;
    kept.encoded_ = Bytes{entry.encoded}.Owned();
    kept.body_ = kept.encoded().substr(entry.body.data() - entry.encoded.data(), entry.body.size());
    return kept;
  }

  explicit operator bool() const { return encoded_.block != nullptr; }
  std::string_view encoded() const { return encoded_.view; }
  std::string_view body() const { return body_; }

 private:
  Bytes encoded_;
  std::string_view body_;
};

}  // namespace sidecar

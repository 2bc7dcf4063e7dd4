// The memory that holds traffic, and the one limit on all of it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace sidecar {

using Block = std::shared_ptr<char[]>;  // NOLINT(modernize-avoid-c-arrays)

Block NewBlock(size_t size);

// Counts memory that lies outside any block towards the limit, for as long as it lives.
class BufferClaim {
 public:
  explicit BufferClaim(size_t bytes);
  BufferClaim(BufferClaim&&) = delete;
  ~BufferClaim();

 private:
  int64_t bytes_;
};

// Past the limit, calls that hold this much are ended. Smaller ones go on, so that a slow reader
// costs nobody else anything.
inline constexpr size_t kHeavyBytes = size_t{64} * 1024;

// Over all threads, each of which may be 256 KiB behind.
int64_t BufferedBytes();
void SetBufferLimit(uint64_t bytes);
// Whether `more` bytes would pass the limit.
bool BuffersAreFull(size_t more = 0);
std::string BuffersAreFullText();

}  // namespace sidecar

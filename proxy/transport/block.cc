#include "proxy/transport/block.h"

#include <atomic>
#include <cstdlib>
#include <utility>

#include "proxy/units.h"

namespace sidecar {
namespace {

// Threads publish in steps, so that small messages write to no memory that they share.
constexpr int64_t kPublishedStep = int64_t{256} * 1024;

std::atomic<int64_t> buffered{0};
std::atomic<int64_t> limit{INT64_MAX};
thread_local int64_t unpublished = 0;

void Count(int64_t bytes) {
  unpublished += bytes;
  if (std::abs(unpublished) >= kPublishedStep) buffered += std::exchange(unpublished, 0);
}

template <typename Unit>
struct CountingAllocator {
  using value_type = Unit;

  CountingAllocator() = default;
  template <typename Other>
  explicit(false) CountingAllocator(const CountingAllocator<Other>& /*other*/) {}  // NOLINT

  Unit* allocate(size_t count) {
    Count(static_cast<int64_t>(count * sizeof(Unit)));
    return std::allocator<Unit>().allocate(count);
  }

  void deallocate(Unit* memory, size_t count) {
    Count(-static_cast<int64_t>(count * sizeof(Unit)));
    std::allocator<Unit>().deallocate(memory, count);
  }

  bool operator==(const CountingAllocator&) const = default;
};

}  // namespace

Block NewBlock(size_t size) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  return std::allocate_shared_for_overwrite<char[]>(CountingAllocator<char>(), size);
}

BufferClaim::BufferClaim(size_t bytes) : bytes_(static_cast<int64_t>(bytes)) { Count(bytes_); }

BufferClaim::~BufferClaim() { Count(-bytes_); }

int64_t BufferedBytes() { return std::max<int64_t>(buffered, 0); }

void SetBufferLimit(uint64_t bytes) { limit = static_cast<int64_t>(bytes); }

bool BuffersAreFull(size_t more) { return buffered + static_cast<int64_t>(more) > limit; }

std::string BuffersAreFullText() {
  return "buffered messages are at the limit of " + SizeText(limit) + " (max-buffered)";
}

}  // namespace sidecar

#include "proxy/transport/block.h"

#include <atomic>
#include <cstdlib>
#include <utility>

#include "proxy/units.h"

namespace sidecar {
namespace {

// Threads publish in steps, so that small messages write to no memory that they share.
constexpr int64_t kPublishedStep = int64_t{256} * 1024;
// A connection that holds no more than this is never refused.
constexpr int64_t kLightAccountBytes = int64_t{128} * 1024;
// A connection that is over its share still gets so little, while an eighth is free.
constexpr int64_t kSmallBytes = 4096;

std::atomic<int64_t> buffered{0};
std::atomic<int64_t> limit{INT64_MAX / 4};
thread_local int64_t unpublished = 0;
thread_local BufferAccount* in_scope = nullptr;

// The claim lies before the memory that it stands for.
template <typename Unit>
struct ClaimingAllocator {
  using value_type = Unit;
  static_assert(sizeof(BufferClaim) % alignof(std::max_align_t) == 0);

  ClaimingAllocator() = default;
  template <typename Other>
  explicit(false) ClaimingAllocator(const ClaimingAllocator<Other>& /*other*/) {}  // NOLINT

  Unit* allocate(size_t count) {
    const size_t bytes = sizeof(BufferClaim) + count * sizeof(Unit);
    auto* claim = new (::operator new(bytes)) BufferClaim(bytes);
    return reinterpret_cast<Unit*>(claim + 1);
  }

  void deallocate(Unit* memory, size_t /*count*/) {
    BufferClaim* claim = reinterpret_cast<BufferClaim*>(memory) - 1;
    claim->~BufferClaim();
    ::operator delete(claim);
  }

  bool operator==(const ClaimingAllocator&) const = default;
};

}  // namespace

BufferAccount::Scope::Scope(BufferAccount* account) : outer_(std::exchange(in_scope, account)) {}

BufferAccount::Scope::~Scope() { in_scope = outer_; }

BufferClaim::BufferClaim(size_t bytes) : account_(in_scope) {
  if (account_ != nullptr) ++account_->claims_;
  Resize(bytes);
}

BufferClaim BufferClaim::WithNewAccount(size_t bytes) {
  const BufferAccount::Scope scope(new BufferAccount);
  return BufferClaim(bytes);
}

BufferClaim::BufferClaim(BufferClaim&& other) noexcept { *this = std::move(other); }

BufferClaim& BufferClaim::operator=(BufferClaim&& other) noexcept {
  std::swap(account_, other.account_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

BufferClaim::~BufferClaim() {
  Resize(0);
  if (account_ != nullptr && --account_->claims_ == 0) delete account_;
}

void BufferClaim::Resize(size_t bytes) {
  const int64_t change = static_cast<int64_t>(bytes) - bytes_;
  bytes_ += change;
  if (account_ != nullptr) account_->held_ += change;
  unpublished += change;
  if (std::abs(unpublished) >= kPublishedStep) buffered += std::exchange(unpublished, 0);
}

Block NewBlock(size_t size) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  return std::allocate_shared_for_overwrite<char[]>(ClaimingAllocator<char>(), size);
}

int64_t BufferedBytes() { return std::max<int64_t>(buffered, 0); }

void SetBufferLimit(uint64_t bytes) { limit = static_cast<int64_t>(bytes); }

bool BuffersAreFull(size_t more) {
  const auto wanted = static_cast<int64_t>(more);
  const int64_t held = (in_scope == nullptr ? 0 : in_scope->held_) + wanted;
  const int64_t free = limit - buffered - wanted;
  return held > std::max(kLightAccountBytes, 2 * free) &&
         (wanted > kSmallBytes || free < limit / 8);
}

bool BuffersAreTight() { return buffered > limit / 2; }

std::string BuffersAreFullText() {
  return "this connection holds its share of the " + SizeText(limit) +
         " for buffered messages (max-buffered)";
}

}  // namespace sidecar

// The memory that holds traffic, the one limit on all of it, and who may have how much.
//
// A client's connection may hold twice what is still free. So one that hoards is refused first,
// and always leaves room for the next.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace sidecar {

// What one client's connection holds, on both hops. It stays on one thread.
class BufferAccount {
 public:
  // While it lives, this thread's new blocks and claims are charged to `account`, which may be
  // null.
  class Scope {
   public:
    explicit Scope(BufferAccount* account);
    Scope(Scope&&) = delete;
    ~Scope();

   private:
    BufferAccount* outer_;
  };

 private:
  friend class BufferClaim;
  friend bool BuffersAreFull(size_t more);

  int64_t held_ = 0;
  int64_t claims_ = 0;  // It goes with the last.
};

// Counts memory towards the limit, for as long as it lives.
class BufferClaim {
 public:
  // Charged to the account in scope.
  explicit BufferClaim(size_t bytes = 0);
  static BufferClaim WithNewAccount(size_t bytes);
  BufferClaim(BufferClaim&& other) noexcept;
  BufferClaim& operator=(BufferClaim&& other) noexcept;
  ~BufferClaim();

  void Resize(size_t bytes);
  BufferAccount* account() const { return account_; }

 private:
  BufferAccount* account_ = nullptr;
  int64_t bytes_ = 0;
};

using Block = std::shared_ptr<char[]>;  // NOLINT(modernize-avoid-c-arrays)

Block NewBlock(size_t size);

// Over all threads, each of which may be 256 KiB behind.
int64_t BufferedBytes();
void SetBufferLimit(uint64_t bytes);
// Whether the account in scope must go without `more` bytes.
bool BuffersAreFull(size_t more);
// Over half the limit. Then a backlog that nobody reads is not kept.
bool BuffersAreTight();
std::string BuffersAreFullText();

}  // namespace sidecar

// One thread's event loop, and the two ways to be called by it later.
//
// A turn runs every ready event, then the Deferred tasks, then frees what was retired. So all that
// a turn wrote to one socket goes out in one system call, and nothing frees itself inside a
// library's callback.
#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "health/time.h"
#include "proxy/transport/handles.h"
#include "proxy/transport/network.h"

namespace sidecar {

using Task = absl::AnyInvocable<void()>;

inline constexpr size_t kMaxOptionalPosts = 131'072;

class Deferred;
class ReadWatch;

// Only Post, TryPost and Stop may be called from another thread.
class Loop {
 public:
  Loop();
  Loop(Loop&&) = delete;
  ~Loop();

  void Run();
  void Stop();

  // Tasks run in the order that they were posted. The caller keeps their number bounded.
  void Post(Task task);
  // For tasks that can be done without: false, and dropped, when kMaxOptionalPosts are waiting.
  bool TryPost(Task task);

  // Keeps `object` alive until the end of the turn.
  void Retire(std::shared_ptr<void> object) { retired_.push_back(std::move(object)); }

  // The clock is read at most once a turn.
  Instant Now() {
    if (!now_) now_ = std::chrono::steady_clock::now();
    return *now_;
  }

  // Shared by all sockets of the loop, so an idle connection has no buffer.
  std::span<char> read_buffer() { return {read_buffer_.get(), kReadBufferBytes}; }
  // For what a TLS socket reads, before it is decrypted into the other.
  std::span<char> cipher_buffer() {
    return {read_buffer_.get() + kReadBufferBytes, kReadBufferBytes / 2};
  }

  const std::shared_ptr<const Network>& network() const { return network_; }
  void set_network(std::shared_ptr<const Network> network) { network_ = std::move(network); }

  event_base* base() { return base_.get(); }

 private:
  friend class Deferred;

  static constexpr size_t kReadBufferBytes = size_t{512} * 1024;

  bool Enqueue(Task task, size_t limit);
  void RunPosted();
  void EndTurn();

  std::unique_ptr<event_base, FreeWith<event_base_free>> base_;
  Fd doorbell_;
  std::unique_ptr<ReadWatch> doorbell_watch_;
  std::mutex mutex_;  // For posted_.
  std::vector<Task> posted_;

  // Not zeroed, so that only the pages which reads have reached are resident.
  std::unique_ptr<char[]> read_buffer_;  // NOLINT(modernize-avoid-c-arrays)
  std::shared_ptr<const Network> network_ = std::make_shared<Network>();
  std::vector<Deferred*> deferred_;
  std::vector<std::shared_ptr<void>> retired_;
  std::optional<Instant> now_;
  bool stopped_ = false;
};

// A task that runs once at the end of the turn, however often it was scheduled.
class Deferred {
 public:
  Deferred(Loop& loop, Task task) : loop_(loop), task_(std::move(task)) {}
  Deferred(Deferred&&) = delete;
  ~Deferred();

  void Schedule() {
    if (!std::exchange(scheduled_, true)) loop_.deferred_.push_back(this);
  }

 private:
  friend class Loop;

  Loop& loop_;
  Task task_;
  bool scheduled_ = false;
};

// It may fire a few milliseconds early, since libevent reads a coarse clock.
class Timer {
 public:
  Timer(Loop& loop, Task task);
  Timer(Timer&&) = delete;

  // Each replaces the earlier time.
  void FireIn(Duration delay);
  void FireAt(Instant when);
  void Cancel();

  bool armed() const { return armed_; }

 private:
  Loop& loop_;
  Task task_;
  EventHandle event_;
  bool armed_ = false;
};

// Runs a task for as long as a descriptor has something to read. The task may destroy this.
class ReadWatch {
 public:
  ReadWatch(Loop& loop, int fd, Task task);
  ReadWatch(ReadWatch&&) = delete;

 private:
  std::shared_ptr<Task> task_;
  EventHandle event_;
};

}  // namespace sidecar

#include "proxy/transport/loop.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <limits>

namespace sidecar {

Loop::Loop()
    : base_(event_base_new()),
      doorbell_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      // NOLINTNEXTLINE(modernize-avoid-c-arrays)
      read_buffer_(std::make_unique_for_overwrite<char[]>(kReadBufferBytes * 3 / 2)) {
  if (!base_ || !doorbell_.valid()) {
    throw std::system_error(errno, std::generic_category(), "cannot create an event loop");
  }
  doorbell_watch_ = std::make_unique<ReadWatch>(*this, doorbell_.get(), [this] { RunPosted(); });
}

Loop::~Loop() {
  while (!retired_.empty()) std::exchange(retired_, {});
}

void Loop::Run() {
  EndTurn();
  while (!stopped_) {
    event_base_loop(base(), EVLOOP_ONCE);
    EndTurn();
  }
}

void Loop::Stop() {
  Post([this] { stopped_ = true; });
}

void Loop::Post(Task task) { Enqueue(std::move(task), std::numeric_limits<size_t>::max()); }

bool Loop::TryPost(Task task) { return Enqueue(std::move(task), kMaxOptionalPosts); }

bool Loop::Enqueue(Task task, size_t limit) {
  {
    const std::lock_guard lock(mutex_);
    if (posted_.size() >= limit) return false;
    posted_.push_back(std::move(task));
    if (posted_.size() > 1) return true;  // The bell has been rung.
  }
  eventfd_write(doorbell_.get(), 1);
  return true;
}

void Loop::RunPosted() {
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  std::vector<Task> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(posted_);
  }
  now_.reset();  // A task may carry a time, and the present must not be before it.
  for (Task& task : tasks) task();
}

void Loop::EndTurn() {
  while (!deferred_.empty() || !retired_.empty()) {
    // A task may schedule more.
    for (size_t i = 0; i < deferred_.size(); ++i) {  // NOLINT(modernize-loop-convert)
      if (Deferred* deferred = std::exchange(deferred_[i], nullptr)) {
        deferred->scheduled_ = false;
        deferred->task_();
      }
    }
    deferred_.clear();
    std::exchange(retired_, {});
  }
  now_.reset();
}

Deferred::~Deferred() {
  if (scheduled_) std::ranges::replace(loop_.deferred_, this, static_cast<Deferred*>(nullptr));
}

Timer::Timer(Loop& loop, Task task)
    : loop_(loop),
      task_(std::move(task)),
      event_(event_new(
          loop.base(), -1, 0,
          [](evutil_socket_t, int16_t, void* self) {
            auto& timer = *static_cast<Timer*>(self);
            timer.armed_ = false;
            timer.task_();
          },
          this)) {}

ReadWatch::ReadWatch(Loop& loop, int fd, Task task)
    : task_(std::make_shared<Task>(std::move(task))),
      event_(event_new(
          loop.base(), fd, EV_READ | EV_PERSIST,
          [](evutil_socket_t, int16_t, void* self) {
            const std::shared_ptr<Task> kept = static_cast<ReadWatch*>(self)->task_;
            (*kept)();
          },
          this)) {
  event_add(event_.get(), nullptr);
}

void Timer::FireIn(Duration delay) {
  const int64_t micros = std::max<int64_t>(delay / 1us, 0);
  const timeval timeout{.tv_sec = micros / 1'000'000, .tv_usec = micros % 1'000'000};
  event_add(event_.get(), &timeout);
  armed_ = true;
}

void Timer::FireAt(Instant when) {
  if (when == kNever) {
    Cancel();
  } else {
    FireIn(std::max(when, loop_.Now()) - loop_.Now());
  }
}

void Timer::Cancel() {
  event_del(event_.get());
  armed_ = false;
}

}  // namespace sidecar

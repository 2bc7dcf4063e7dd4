#include "proxy/log_sink.h"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace sidecar {
namespace {

struct LogQueue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::string> lines;
  size_t bytes = 0;  // With the line that is being written.
  uint64_t dropped = 0;
};

// Never destroyed, since its thread may be blocked for good.
LogQueue& Unwritten() {
  static auto* const kQueue = new LogQueue;
  return *kQueue;
}

// Line by line, so that those of two processes do not mix.
[[noreturn]] void WriteLines(LogQueue& queue) {
  for (uint64_t reported = 0;;) {
    std::unique_lock lock(queue.mutex);
    queue.changed.wait(lock, [&] { return !queue.lines.empty(); });
    const std::string line = std::move(queue.lines.front());
    queue.lines.pop_front();
    lock.unlock();
    const bool written = write(STDERR_FILENO, line.data(), line.size()) == std::ssize(line);
    lock.lock();
    queue.bytes -= line.size();
    if (!written) ++queue.dropped;
    const uint64_t news = written && queue.bytes == 0 ? queue.dropped - reported : 0;
    queue.changed.notify_all();
    lock.unlock();
    reported += news;
    if (news > 0) spdlog::warn("{} lines were dropped while standard error took none", news);
  }
}

// spdlog's own asynchronous logger would wait for a blocked write, at a reload and at the exit.
class QueueingSink final : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    LogQueue& queue = Unwritten();
    const std::lock_guard lock(queue.mutex);
    if (queue.bytes + line.size() > kMaxUnwrittenLogBytes) {
      ++queue.dropped;
      return;
    }
    queue.bytes += line.size();
    queue.lines.emplace_back(line.begin(), line.end());
    queue.changed.notify_all();
  }

  void flush_() override {}
};

}  // namespace

spdlog::sink_ptr NewLogSink() {
  std::thread(WriteLines, std::ref(Unwritten())).detach();
  return std::make_shared<QueueingSink>();
}

uint64_t DroppedLogLines() {
  const std::lock_guard lock(Unwritten().mutex);
  return Unwritten().dropped;
}

void FlushLog() {
  LogQueue& queue = Unwritten();
  std::unique_lock lock(queue.mutex);
  queue.changed.wait_for(lock, std::chrono::seconds(1), [&] { return queue.bytes == 0; });
}

}  // namespace sidecar

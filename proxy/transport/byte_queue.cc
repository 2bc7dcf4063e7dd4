#include "proxy/transport/byte_queue.h"

#include <algorithm>
#include <cstring>

namespace sidecar {
namespace {

constexpr size_t kWorthSharing = 4096;
constexpr size_t kLargestBlock = size_t{64} * 1024;
constexpr size_t kLargestIdleBlock = 4096;

}  // namespace

Bytes Bytes::Owned() const {
  if (block || view.empty()) return *this;
  Block copy = NewBlock(view.size());
  std::memcpy(copy.get(), view.data(), view.size());
  return {{copy.get(), view.size()}, copy};
}

void ByteQueue::Append(std::string_view bytes) {
  if (bytes.empty()) return;
  if (tail_size_ - tail_used_ < bytes.size()) {
    tail_size_ = std::max(bytes.size(), std::clamp(size_ * 2, smallest_block_, kLargestBlock));
    tail_ = NewBlock(tail_size_);
    tail_used_ = 0;
  }
  char* const start = tail_.get() + tail_used_;
  std::memcpy(start, bytes.data(), bytes.size());
  tail_used_ += bytes.size();

  if (!empty() && runs_.back().block == tail_ && runs_.back().view.end() == start) {
    std::string_view& last = runs_.back().view;
    last = {last.data(), last.size() + bytes.size()};
  } else {
    runs_.push_back({{start, bytes.size()}, tail_});
  }
  size_ += bytes.size();
}

void ByteQueue::Append(const Bytes& bytes) {
  if (!bytes.block || bytes.view.size() < kWorthSharing) {
    Append(bytes.view);
    return;
  }
  runs_.push_back(bytes);
  size_ += bytes.view.size();
}

void ByteQueue::MoveTo(ByteQueue& other, size_t count) {
  for (size_t left = count, index = first_run_; left > 0; ++index) {
    const Bytes& run = runs_[index];
    const std::string_view part = run.view.substr(0, left);
    if (part.size() < kWorthSharing) {
      other.Append(part);
    } else {
      other.Append(Bytes{part, run.block});
    }
    left -= part.size();
  }
  Drop(count);
}

size_t ByteQueue::Peek(std::span<iovec> vectors) const {
  const size_t count = std::min(vectors.size(), runs_.size() - first_run_);
  for (size_t i = 0; i < count; ++i) {
    const std::string_view run = runs_[first_run_ + i].view;
    vectors[i] = {const_cast<char*>(run.data()), run.size()};
  }
  return count;
}

std::string_view ByteQueue::Front(std::span<char> scratch) const {
  const size_t size = std::min(size_, scratch.size());
  if (runs_[first_run_].view.size() >= size) return runs_[first_run_].view.substr(0, size);
  for (size_t copied = 0, index = first_run_; copied < size; ++index) {
    copied += runs_[index].view.copy(scratch.data() + copied, size - copied);
  }
  return {scratch.data(), size};
}

void ByteQueue::Drop(size_t count) {
  size_ -= count;
  while (count > 0) {
    Bytes& run = runs_[first_run_];
    const size_t part = std::min(count, run.view.size());
    run.view.remove_prefix(part);
    count -= part;
    if (run.view.empty()) {
      run.block.reset();
      ++first_run_;
    }
  }
  if (first_run_ * 2 >= runs_.size()) {
    runs_.erase(runs_.begin(), runs_.begin() + first_run_);
    first_run_ = 0;
  }
  if (empty()) {
    if (tail_size_ > kLargestIdleBlock || tail_.use_count() > 1) {
      tail_.reset();
      tail_size_ = 0;
    }
    tail_used_ = 0;
  }
}

}  // namespace sidecar

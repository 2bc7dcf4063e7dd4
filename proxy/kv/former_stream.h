// A BatchCommands stream that takes no new requests, since its call goes another way now. It stays
// for the replies that it owes, because a write is never sent a second time.
#pragma once

#include <absl/functional/any_invocable.h>

#include "proxy/transport/stream.h"

namespace sidecar {

class FormerStream final : StreamHandler {
 public:
  // Neither may destroy this.
  using OnReplies = absl::AnyInvocable<void(std::string_view data)>;
  using OnEnded = absl::AnyInvocable<void(const StreamLoss& loss)>;

  FormerStream(Stream& stream, OnReplies on_replies, OnEnded on_ended)
      : stream_(&stream), on_replies_(std::move(on_replies)), on_ended_(std::move(on_ended)) {
    stream.HandOver(*this);
  }
  FormerStream(FormerStream&&) = delete;
  ~FormerStream() override {
    if (open()) stream_->Release();
  }

  void Abandon() {
    if (!open()) return;
    const bool unprocessed = !left_host();
    std::exchange(stream_, nullptr)->Release();
    on_ended_({.cause = "the way to the store has changed",
               .connection_failed = true,
               .unprocessed = unprocessed});
  }
  void SetPaused(bool paused) {
    if (open()) stream_->SetPaused(paused);
  }

  bool open() const { return stream_ != nullptr; }
  bool left_host() const { return open() && stream_->left_host(); }

 private:
  void OnHeaders(Stream& /*stream*/, Headers /*headers*/, bool end) override {
    if (end) Abandon();
  }
  void OnData(Stream& /*stream*/, std::string_view data) override { on_replies_(data); }
  void OnEnd(Stream& /*stream*/) override { Abandon(); }
  void OnDrained(Stream& /*stream*/) override {}
  void OnLost(const StreamLoss& loss) override {
    stream_ = nullptr;
    on_ended_(loss);
  }

  Stream* stream_;
  OnReplies on_replies_;
  OnEnded on_ended_;
};

}  // namespace sidecar

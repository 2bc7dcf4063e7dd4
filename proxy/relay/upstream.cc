#include "proxy/relay/upstream.h"

#include <algorithm>

namespace sidecar {
namespace {

// The client's connection to the sidecar stays up, so its own reconnect backoff never starts, and
// client-go reopens a failed stream without any.
constexpr Duration kRedialPause = 100ms;
constexpr Duration kShortestSuspectedLife = 500ms;

}  // namespace

Stream& Upstream::Open(const Headers& request, StreamHandler& handler) {
  if (current_ != nullptr) {
    if (dialled_ == server_ && !(shared_ && current_->IsFull())) {
      if (Stream* stream = current_->Open(request, handler)) return *stream;
    }
    current_->CloseWhenIdle();
  }
  const Instant now = loop_.Now();
  dialled_at_ = dialled_ == server_ ? std::max(now, dialled_at_ + kRedialPause) : now;
  dialled_ = server_;
  ++connections_dialled_;
  const BufferAccount::Scope scope(owner_.account());
  Connection::Owner& owner = *this;
  connections_.push_back(
      std::make_shared<Connection>(loop_, owner, server_, dialled_at_ - now, window_));
  current_ = connections_.back().get();
  Stream* stream = current_->Open(request, handler);
  if (stream == nullptr) throw std::bad_alloc();  // Nothing else can stop a new session.
  return *stream;
}

void Upstream::FollowWindow(uint32_t client_window) {
  window_ = std::clamp(client_window, kStreamWindowBytes, kWidestStreamWindowBytes);
}

void Upstream::Redial() {
  if (current_ == nullptr || loop_.Now() < dialled_at_ + kShortestSuspectedLife) return;
  std::exchange(current_, nullptr)->CloseWhenIdle();
}

void Upstream::Disconnect(std::string_view cause) {
  current_ = nullptr;
  for (const auto& connection : std::vector(connections_)) connection->Close(cause);
}

std::unique_ptr<StreamHandler> Upstream::OnRequest(Stream& /*stream*/, Headers /*headers*/) {
  return nullptr;  // Servers open no streams: push is switched off.
}

void Upstream::OnClosed(Connection& connection) {
  if (current_ == &connection) current_ = nullptr;
  const auto owned =
      std::ranges::find(connections_, &connection, &std::shared_ptr<Connection>::get);
  loop_.Retire(std::move(*owned));
  connections_.erase(owned);
}

}  // namespace sidecar

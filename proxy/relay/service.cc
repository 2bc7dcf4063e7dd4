#include "proxy/relay/service.h"

namespace sidecar {

// One client's connection, and its way upstream.
class Service::Session final : public Connection::Owner {
 public:
  Session(Service& service, std::unique_ptr<Socket> client, std::shared_ptr<void> lease)
      : service_(service),
        lease_(std::move(lease)),
        upstream_(service.loop_, service.server()),
        client_(service.loop_, *this, std::move(client)) {}

  std::unique_ptr<StreamHandler> OnRequest(Stream& stream, Headers headers) override {
    upstream_.FollowWindow(client_.PeerWindow());
    std::unique_ptr<Call> call = service_.NewCall({stream, std::move(headers), upstream_});
    call->Start();
    if (service_.drain_patience_) call->Renew(*service_.drain_patience_);
    return call;
  }

  void OnClosed(Connection& /*connection*/) override {
    service_.loop_.Retire(std::move(service_.sessions_.extract(this).mapped()));
  }

  Upstream& upstream() { return upstream_; }
  Connection& client() { return client_; }

 private:
  Service& service_;
  std::shared_ptr<void> lease_;
  Upstream upstream_;
  Connection client_;
};

void Service::ServeHttp2(std::unique_ptr<Socket> client, std::shared_ptr<void> lease,
                         std::string_view first_bytes) {
  auto session = std::make_shared<Session>(*this, std::move(client), std::move(lease));
  sessions_.emplace(session.get(), session);
  if (drain_patience_) session->client().Drain();
  session->client().Receive(first_bytes);
}

void Service::RenewStreams(Duration patience) {
  for (const auto& [key, session] : sessions_) {
    session->client().ForEachHandler(
        [&](StreamHandler& handler) { static_cast<Call&>(handler).Renew(patience); });
  }
}

void Service::Drain(Duration patience) {
  drain_patience_ = patience;
  for (const auto& [key, session] : sessions_) session->client().Drain();
  RenewStreams(patience);
  door_.Drain();
}

void Service::DisconnectClients() {
  door_.CloseAll();
  while (!sessions_.empty()) sessions_.begin()->second->client().Close("shutting down");
}

void Service::DisconnectUpstreams(std::string_view cause) {
  for (const auto& [key, session] : sessions_) session->upstream().Disconnect(cause);
  CloseTunnels();
}

std::unique_ptr<Call> RefusedCall(CallStart start, const absl::Status& status) {
  auto call = std::make_unique<Call>(std::move(start));
  call->Finish(status);
  return call;
}

}  // namespace sidecar

#include "proxy/relay/service.h"

#include "proxy/log.h"

namespace sidecar {

namespace {

// A client that has found a store's real address leaves its stream here open, and silent.
constexpr Duration kSilenceOfALeaver = 3s;
// Sent away sooner, it could come back for a call that it began before it had the news, and stay.
constexpr Duration kTimeToLeave = 1s;

}  // namespace

// One client's connection, and its way upstream.
class Service::Session final : public Connection::Owner {
 public:
  Session(Service& service, std::unique_ptr<Socket> client, std::shared_ptr<void> slot)
      : service_(service),
        slot_(std::move(slot)),
        upstream_(service.loop_, service.server()),
        client_(service.loop_, *this, std::move(client)) {}

  std::unique_ptr<StreamHandler> OnRequest(Stream& stream, Headers headers) override {
    upstream_.FollowWindow(client_.PeerWindow());
    if (user_agent_.empty()) user_agent_ = Printable(headers.Find("user-agent").value_or("none"));
    last_path_ = PathOf(headers);
    const bool farewell = service_.IsFarewell(last_path_);
    std::unique_ptr<Call> call = service_.NewCall({stream, std::move(headers), upstream_});
    call->Start();
    if (farewell && !drain_patience_ && !farewell_.armed()) farewell_.FireIn(kTimeToLeave);
    if (drain_patience_) call->Renew(*drain_patience_);
    return call;
  }

  void Drain(Duration patience) {
    drain_patience_ = patience;
    client_.Drain();
    ForEachCall([&](Call& call) { call.Renew(patience); });
  }

  void ForEachCall(absl::FunctionRef<void(Call&)> visit) {
    client_.ForEachHandler([&](StreamHandler& handler) { visit(static_cast<Call&>(handler)); });
  }

  // A client that loses a store asks PD for it, but one that loses its only PD is lost.
  std::optional<ClientConnection> DescribeIfReliedOn() {
    bool relied_on = service_.store_id() == 0 ||
                     service_.loop_.Now() < client_.last_request_at() + kSilenceOfALeaver;
    ForEachCall([&](const Call& call) { relied_on |= call.IsAwaited(); });
    if (!relied_on) return std::nullopt;
    return ClientConnection{service_.store_id(), client_.PeerName(), user_agent_,
                            Printable(last_path_)};
  }

  void OnClosed(Connection& /*connection*/) override {
    service_.loop_.Retire(std::move(service_.sessions_.extract(this).mapped()));
  }

  Upstream& upstream() { return upstream_; }
  Connection& client() { return client_; }
  const std::string& user_agent() const { return user_agent_; }

 private:
  Service& service_;
  std::shared_ptr<void> slot_;
  std::optional<Duration> drain_patience_;
  std::string user_agent_;
  std::string last_path_;
  Timer farewell_{service_.loop_, [this] { Drain(drain_patience_.value_or(kPatienceForRenewal)); }};
  Upstream upstream_;
  Connection client_;
};

void Service::ServeHttp2(std::unique_ptr<Socket> client, std::shared_ptr<void> slot,
                         std::string_view first_bytes) {
  const BufferClaim founder = BufferClaim::WithNewAccount(0);
  const BufferAccount::Scope scope(founder.account());
  auto session = std::make_shared<Session>(*this, std::move(client), std::move(slot));
  sessions_.emplace(session.get(), session);
  if (drain_patience_) session->Drain(*drain_patience_);
  session->client().Receive(first_bytes);
}

void Service::RenewStreams(Duration patience, std::string_view only_path) {
  ForEachCall([&](Call& call) {
    if (only_path.empty() || call.path() == only_path) call.Renew(patience);
  });
}

void Service::Drain(Duration patience) {
  drain_patience_ = patience;
  for (const auto& [key, session] : sessions_) session->Drain(patience);
  door_.Drain();
}

void Service::ForEachCall(absl::FunctionRef<void(Call&)> visit) {
  for (const auto& [key, session] : sessions_) session->ForEachCall(visit);
}

void Service::CountClients(ClientCounts& clients) {
  for (const auto& [key, session] : sessions_) {
    const std::string peer = session->client().PeerName();
    ++clients[{peer.substr(0, peer.rfind(':')), session->user_agent()}];
  }
}

void Service::Survey(std::vector<ClientConnection>& connections) {
  for (const auto& [key, session] : sessions_) {
    if (auto connection = session->DescribeIfReliedOn()) connections.push_back(*connection);
  }
  for (const std::string& peer : door_.BusyTunnels())
    connections.push_back({store_id(), peer, "HTTP/1.1"});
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

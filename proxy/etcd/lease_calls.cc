#include "proxy/etcd/lease_calls.h"

#include "proxy/etcd/etcd_messages.h"
#include "proxy/pd/pd_messages.h"
#include "proxy/pd/pd_service.h"
#include "proxy/relay/grpc_headers.h"
#include "proxy/transport/lifeline.h"

namespace sidecar {
namespace {

// PD lets etcd take requests of 150 MiB.
constexpr size_t kMaxEtcdRequestBytes = size_t{256} << 20U;

template <typename Parsed>
std::optional<Parsed> Read(const Message& message) {
  Block scratch;
  const absl::StatusOr<std::string_view> payload = message.Payload(scratch);
  Parsed parsed;
  if (!payload.ok() || !ParseAnswer(*payload, parsed).ok()) return std::nullopt;
  return parsed;
}

// Sees each request before it goes on, and each response just before the client does.
class WatchedCall : public PdCall {
 public:
  WatchedCall(CallStart start, PdService& pd, SharedCaptures& captures)
      : PdCall(std::move(start), pd), captures_(captures) {}

 protected:
  virtual void OnRequest(const Message& message) { PdCall::OnRequestData(message.frame.view); }
  virtual void OnResponse(const Message& /*message*/) {}

  void OnRequestEnd() override {
    if (!FinishIfCut(requests_)) PdCall::OnRequestEnd();
  }
  SharedCaptures& captures() const { return captures_; }

 private:
  void OnRequestData(std::string_view data) final {
    for (Message message; requests_.Next(data, message);) OnRequest(message);
    if (!requests_.status().ok()) FinishMalformed("a client", requests_.status());
  }

  void OnResponseData(std::string_view data) final {
    PdCall::OnResponseData(data);
    for (Message message; responses_.Next(data, message);) OnResponse(message);
  }

  SharedCaptures& captures_;
  MessageReader requests_{kMaxEtcdRequestBytes};
  MessageReader responses_{kMaxOverheardBytes};
};

class GrantCall final : public WatchedCall {
  using WatchedCall::WatchedCall;

  void OnResponse(const Message& message) override {
    const auto granted = Read<pb::etcd::LeaseResponse>(message);
    if (!granted || granted->ttl() <= 0) return;
    captures().With([&](CaptureRegistry& registry, Instant now) {
      registry.leases().OnGranted(granted->id(), now);
    });
  }
};

// It goes to PD with its first keepalive. If it failed sooner, a holder could keep asking unseen.
class KeepAliveCall final : public WatchedCall {
  using WatchedCall::WatchedCall;

  void Start() override {}

  void StartOnce() {
    if (!std::exchange(started_, true)) PdCall::Start();
  }

  void OnRequestEnd() override {
    StartOnce();
    WatchedCall::OnRequestEnd();
  }

  // Only the one keepalive is dropped, since other leases may share the stream.
  void OnRequest(const Message& message) override {
    const auto request = Read<pb::etcd::LeaseRequest>(message);
    const auto may_renew = [&](CaptureRegistry& registry, Instant now) {
      return registry.leases().OnRenewalAsked(request->id(), now);
    };
    if (request && !captures().With(may_renew)) return;
    StartOnce();
    WatchedCall::OnRequest(message);
  }

  void OnResponse(const Message& message) override {
    const auto renewed = Read<pb::etcd::LeaseResponse>(message);
    if (!renewed || renewed->ttl() <= 0) return;
    captures().With([&](CaptureRegistry& registry, Instant now) {
      registry.leases().OnRenewed(renewed->id(), TtlOf(*renewed), renewed->header().raft_term(),
                                  now);
    });
  }

  bool started_ = false;
};

class RevokeCall final : public WatchedCall {
  using WatchedCall::WatchedCall;

  void OnRequest(const Message& message) override {
    if (const auto request = Read<pb::etcd::LeaseRequest>(message)) {
      captures().With([&](CaptureRegistry& registry, Instant now) {
        registry.leases().OnRevokeAsked(request->id(), now);
      });
    }
    WatchedCall::OnRequest(message);
  }
};

class DeleteCall final : public WatchedCall {
  using WatchedCall::WatchedCall;

  void OnRequest(const Message& message) override {
    if (const auto request = Read<pb::etcd::RangeRequest>(message);
        request && request->range_end().empty()) {
      captures().With([&](CaptureRegistry& registry, Instant now) {
        registry.OnDeleteAsked(request->key(), now);
      });
    }
    WatchedCall::OnRequest(message);
  }
};

// A capture's Put is held, and does not reach PD in any part until it is released.
class PutCall final : public WatchedCall {
 public:
  using WatchedCall::WatchedCall;

  ~PutCall() override {
    if (ticket_ != 0) captures().Withdraw(ticket_);
  }

  void Start() override {}

 private:
  void OnRequest(const Message& message) override {
    if (request_) {
      FinishMalformed("a client", SecondMessageError());
      return;
    }
    request_ = message.frame.Owned();
    const auto put = Read<pb::etcd::PutRequest>(message);
    auto capture = put ? CaptureOf(put->key(), put->value(), put->lease()) : std::nullopt;
    if (capture && pd().view().enforced && !waits_for_pd() && !pd().view().problem.empty()) {
      Finish(absl::UnavailableError("PD cannot be reached: " + pd().view().problem));
      return;
    }
    if (capture) {
      key_ = capture->key;
      ticket_ = captures().Hold(*std::move(capture), lifeline_.Bind([this] { Send(); }));
    }
    if (ticket_ == 0) Send();
  }

  void OnRequestEnd() override {
    if (!request_) FinishMalformed("a client", NoMessageError());
  }

  void OnResponse(const Message& /*message*/) override {
    if (!key_.empty())
      captures().With(
          [&](CaptureRegistry& registry, Instant now) { registry.OnPutApplied(key_, now); });
  }

  void Send() {
    PdCall::Start();
    PdCall::OnRequestData(request_->view);  // NOLINT(bugprone-parent-virtual-call)
    PdCall::OnRequestEnd();                 // NOLINT(bugprone-parent-virtual-call)
  }

  std::optional<Bytes> request_;
  std::string key_;
  Ticket ticket_ = 0;
  Lifeline lifeline_{loop()};
};

}  // namespace

std::unique_ptr<Call> NewLeaseCall(CallStart& start, std::string_view path, PdService& pd,
                                   SharedCaptures& captures) {
  if (!HasKnownEncoding(start.request)) return nullptr;
  if (path == kLeaseKeepAlive)
    return std::make_unique<KeepAliveCall>(std::move(start), pd, captures);
  if (path == kEtcdPut) return std::make_unique<PutCall>(std::move(start), pd, captures);
  if (path == kLeaseGrant) return std::make_unique<GrantCall>(std::move(start), pd, captures);
  if (path == kLeaseRevoke) return std::make_unique<RevokeCall>(std::move(start), pd, captures);
  if (path == kEtcdDelete) return std::make_unique<DeleteCall>(std::move(start), pd, captures);
  return nullptr;
}

}  // namespace sidecar

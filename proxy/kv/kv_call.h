// A KV call, whether it carries one request or thousands. It tells each request's machine what has
// happened, and carries out its actions. It decides nothing itself.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "proxy/kv/follower_read.h"
#include "proxy/kv/kept_bytes.h"
#include "proxy/kv/store_service.h"
#include "proxy/kv/sweeper.h"
#include "routing/request/request.h"

namespace sidecar {

inline constexpr size_t kMaxOpenRequestsPerCall = 262'144;

class KvCall : public Call, protected Swept {
 public:
  KvCall(CallStart start, StoreService& store, bool batched);
  ~KvCall() override { SettleAll(false); }

  void CountOpenRequests() override;

 protected:
  // One of the call's streams to the store. It gets a new one when the way changes.
  struct Way {
    uint32_t number = 0;
    StoreId via = 0;
  };

  // True if the caller is to forward the request now. `call_deadline` may be kNever.
  bool OnRequest(const BatchEntry& entry, const Command& command, Instant call_deadline);
  // True if the caller is to give the client this reply now.
  bool OnReply(const BatchEntry& entry, const Way& way);
  void OnUpstreamLost(const StreamLoss& loss) override { OnWayLost(way_, loss); }
  void OnWayLost(Way way, const StreamLoss& loss);
  void OnFinished(absl::StatusCode code) override { SettleAll(IsFailure(code)); }
  Instant Sweep(bool all) override;
  bool OwesAnswer(bool urgent) const override;

  // Sends a request that OnRequest kept back, or a read for the second time.
  virtual void Forward(const BatchEntry& entry) = 0;
  // Gives the client a reply that OnReply kept back.
  virtual void PassOn(const BatchEntry& entry) = 0;
  // Gives the client a response that is not the store's.
  virtual void Answer(uint64_t id, const Command& command, std::string_view response) = 0;
  // Fails one request as a transport error, which leaves a write's outcome open.
  virtual void Fail(uint64_t id, const StreamLoss& loss) = 0;
  // A request that was kept back may have gone on, or been answered.
  virtual void OnRequestMoved() {}
  // The upstream leads the wrong way now, and the call is to be without one.
  virtual void LeaveUpstream() { DropUpstream(); }
  // The stream that its requests are on.
  virtual const Stream* carrier() const { return upstream(); }

  // Empty if the request is gone, or could not be kept.
  std::string_view CopyOf(uint64_t id) const;
  void UseWay(StoreId via);
  void OpenWay();
  const Way& way() const { return way_; }
  bool AwaitsReplyBy(const Way& way) const;

  // From now on no request goes to the store a second time.
  void StopResending();
  bool IsOpen(uint64_t id) const { return requests_.contains(id); }
  bool AnyKeptBack() const;
  StoreService& store() const { return store_; }

 private:
  struct Open {
    explicit Open(Request request) : machine(std::move(request)) {}

    Request machine;
    uint32_t way = 0;  // The number of the one that it was sent by.
    KeptBytes bytes;
    KeptBytes busy_reply;
    OpenQuestion question;
    std::vector<std::unique_ptr<FollowerRead>> followers;
  };
  using Requests = absl::flat_hash_map<uint64_t, Open>;

  // Tells a request's machine of an event that has come by itself.
  void Tell(uint64_t id, absl::FunctionRef<Actions(Request&, Instant)> event);
  // True if one of them is `by_caller`, which it leaves out. Returns with `request` gone, if it is
  // done.
  bool CarryOut(Requests::iterator request, const Actions& actions,
                std::optional<Action::Kind> by_caller = {}, const StreamLoss& loss = {});
  void CarryOut(uint64_t id, Open& open, const Action& action, const StreamLoss& loss);
  void Count(const Request& request, std::optional<Outcome> outcome);
  void SettleAll(bool failed);
  void AskFollower(uint64_t id, Open& open, const Action& action);
  void FailBecause(uint64_t id, Reason reason, bool unprocessed, std::string_view detail = "");

  StoreService& store_;
  bool batched_;
  Way way_;
  bool resending_stopped_ = false;  // The store may end the call before a kept reply is passed on.
  BufferClaim table_claim_;
  Requests requests_;
};

}  // namespace sidecar

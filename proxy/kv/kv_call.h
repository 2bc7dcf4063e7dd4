// The life of each request in a KV call, whether the call carries one or thousands. It turns events
// into questions for the router and verdicts into actions, and decides nothing itself.
//
// A serving store's request is noted and forwarded in one step, and never waits for the router.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "proxy/kv/follower_read.h"
#include "proxy/kv/kept_bytes.h"
#include "proxy/kv/store_service.h"
#include "proxy/kv/sweeper.h"
#include "proxy/link/asker.h"

namespace sidecar {

inline constexpr size_t kMaxOpenRequestsPerCall = 262'144;

class KvCall : public Call, Asker, Swept {
 public:
  KvCall(CallStart start, StoreService& store);
  ~KvCall() override;

  void OnVerdict(uint64_t id, const Verdict& verdict) override;
  // Looks at the requests that have no reply yet. False if there are none.
  bool Sweep() override;

 protected:
  // True if the caller is to forward the request now. `call_deadline` may be kNever.
  bool OnRequest(const BatchEntry& entry, const Command& command, Instant call_deadline);
  // True if the caller is to give the client this reply now.
  bool OnReply(const BatchEntry& entry);
  void OnUpstreamLost(const StreamLoss& loss) override;
  bool OwesAnswer(bool urgent) const override;

  // Sends a request that OnRequest kept back, or a read for the second time.
  virtual void Forward(const BatchEntry& entry) = 0;
  // Gives the client a reply that OnReply kept back.
  virtual void PassOn(const BatchEntry& entry) = 0;
  // Gives the client a response that is not the store's.
  virtual void Answer(uint64_t id, const Command& command, std::string_view response) = 0;
  // Fails one request as a transport error, which leaves a write's outcome open.
  virtual void Fail(uint64_t id, const StreamLoss& loss) = 0;
  // A request that was kept back has gone on, or been answered.
  virtual void OnRequestMoved() {}

  // From now on no request goes to the store a second time.
  void StopResending() { may_resend_ = false; }
  bool IsOpen(uint64_t id) const { return requests_.contains(id); }
  bool AnyKeptBack() const;
  const StoreService& store() const { return store_; }

 private:
  struct Request {
    const Command* command = nullptr;
    RequestFacts facts;
    Instant deadline;
    Instant sent_at;                   // Or when it arrived, if it is unsent.
    Instant left_alone_in = kLongAgo;  // The store's state, by its start, in which it was let be.
    Ticket ticket = 0;
    Stage stage = Stage::kUnsent;  // kStuck: the store has it, and owes a reply.
    bool answered = false;         // The client has had its answer, so the store's is dropped.
    bool resent = false;
    bool observed = false;
    bool gated = false;  // It was asked about while no follower could be tried.
    KeptBytes bytes;
    KeptBytes busy_reply;
    std::unique_ptr<FollowerRead> follower_read;
  };

  Question QuestionAbout(const Request& request) const;
  void Ask(uint64_t id, Request& request);
  // In observe mode, has the router say what it would have done. Once for each request.
  void Observe(Request& request, Stage stage);
  void Withdraw(Request& request);
  void ForwardKept(uint64_t id, Request& request);
  void ReadFromFollower(uint64_t id, Request& request, const Peer& follower);
  void OnFollowerDone(uint64_t id, std::optional<std::string_view> response);
  void Look(uint64_t id, Request& request, Instant now);
  void FailBecause(uint64_t id, Request& request, const Reason& reason);
  void FailUnasked(uint64_t id, Request& request, const Reason& reason);
  // The client has its answer. `request` may be gone afterwards.
  void Close(uint64_t id, Request& request);

  StoreService& store_;
  bool may_resend_ = true;
  BufferClaim table_claim_;
  absl::flat_hash_map<uint64_t, Request> requests_;
};

}  // namespace sidecar

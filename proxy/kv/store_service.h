// One store's listener on one worker: what is known of the store, and what its traffic shows.
#pragma once

#include <array>

#include "health/evidence.h"
#include "proto/kv_request.h"
#include "proxy/kv/apply_check.h"
#include "proxy/link/views.h"
#include "proxy/relay/service.h"
#include "routing/follower_gate.h"
#include "routing/reasons.h"

namespace sidecar {

class KvAdapter;

class StoreService final : public Service {
 public:
  using Dispatch = std::unique_ptr<Call> (*)(CallStart, StoreService&);

  StoreService(Loop& loop, KvAdapter& adapter, Dispatch dispatch, StoreView view);

  void Update(const StoreView& view);

  Traffic& traffic() const { return (*view_.traffic)[worker_]; }
  // A request or feed was failed without asking the router.
  void RecordFailure(const Command& command, RegionId region, const Reason& reason) const;
  void ObserveReply(const Command& command, const RequestFacts& facts, Instant sent_at,
                    const Reply& reply);
  // Ignored if the store has since answered others of its kind: then this one is merely long.
  void ObserveOverdue(const Command& command, const RequestFacts& facts, Instant sent_at);
  // A change feed has gone quiet.
  void ObserveSilence();
  void ObserveLoss(const StreamLoss& loss);

  // Any worker may get the health check that follows, so all of them can see this at once.
  void NoteFailedReplicaRead() { traffic().replica_read_failed_in = view_.since; }
  bool HasFailedReplicaRead() const;

  void NoteRawWrite() { last_raw_write_ = loop().Now(); }
  Instant last_raw_write() const { return last_raw_write_; }

  bool steers() const;
  // Whether requests are being kept from the store altogether.
  bool shunned() const { return view_.state == StoreState::kDown && steers(); }
  const StoreView& view() const { return view_; }
  KvAdapter& adapter() const { return adapter_; }
  // For calls on behalf of other stores' clients.
  Upstream& side_upstream() { return side_upstream_; }
  // For HTTP/2 requests that are not gRPC.
  Upstream& status_upstream() { return status_upstream_; }
  FollowerGate& follower_gate() { return follower_gate_; }
  ApplyChecks& apply_checks() { return apply_checks_; }

 private:
  std::unique_ptr<Call> NewCall(CallStart start) override {
    return dispatch_(std::move(start), *this);
  }
  const Address& server() const override { return view_.address; }
  StoreId store_id() const override { return view_.id; }
  absl::StatusOr<Address> HttpServer() const override;
  void Report(const Evidence& evidence);

  Dispatch dispatch_;
  KvAdapter& adapter_;
  StoreView view_;
  size_t worker_;
  Upstream side_upstream_;
  Upstream status_upstream_;
  Instant last_reply_ = kLongAgo;
  Instant last_raw_write_ = kLongAgo;
  FollowerGate follower_gate_;
  ApplyChecks apply_checks_;
  // By the read pool, since one can be stuck while the others serve.
  std::array<Instant, ReadClass::kPools> last_read_reply_{};
  std::array<std::array<Instant, kSignalCount>, ReadClass::kPools> next_report_{};
};

}  // namespace sidecar

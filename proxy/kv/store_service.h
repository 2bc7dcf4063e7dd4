// One store's listener on one worker, and what its calls share.
#pragma once

#include <functional>

#include "proxy/kv/apply_check.h"
#include "proxy/link/views.h"
#include "proxy/relay/service.h"
#include "routing/request/store_context.h"

namespace sidecar {

class KvAdapter;

using OnWhereabouts = absl::AnyInvocable<void(const Whereabouts&)>;
using OpenQuestion = std::shared_ptr<OnWhereabouts>;

class StoreService final : public Service {
 public:
  using Dispatch = std::function<std::unique_ptr<Call>(CallStart, StoreService&)>;

  StoreService(KvAdapter& adapter, StoreView view);

  void Update(const StoreView& view);
  // `via` is the neighbour that the stream went through.
  void NoteLoss(const StreamLoss& loss, StoreId via = 0);
  // Any worker may get the health check that follows, so all of them can see this at once.
  void NoteFailedReplicaRead() const { traffic().replica_read_failed_in = treatment().since; }
  bool HasFailedReplicaRead() const;

  const Treatment& treatment() const { return view_.treatment; }
  // Whether requests are being kept from the store altogether.
  bool is_avoided() const { return treatment().unreachable && treatment().enforced; }
  const StoreView& view() const { return view_; }
  StoreContext& context() { return context_; }
  Traffic& traffic() const { return (*view_.traffic)[worker_]; }
  KvAdapter& adapter() const { return adapter_; }
  // For calls on behalf of other stores' clients.
  Upstream& side_upstream() { return side_upstream_; }
  // For HTTP/2 requests that are not gRPC.
  Upstream& status_upstream() { return status_upstream_; }
  ApplyChecks& apply_checks() { return apply_checks_; }

 private:
  std::unique_ptr<Call> NewCall(CallStart start) override;
  const Address& server() const override { return view_.address; }
  StoreId store_id() const override { return view_.id; }
  absl::StatusOr<Address> HttpServer() const override;

  KvAdapter& adapter_;
  StoreView view_;
  size_t worker_;
  StoreContext context_;
  Upstream side_upstream_{loop(), view_.address, /*shared=*/true};
  Upstream status_upstream_{loop(), view_.status, /*shared=*/true};
  ApplyChecks apply_checks_;
};

}  // namespace sidecar

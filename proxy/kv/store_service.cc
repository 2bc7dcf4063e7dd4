#include "proxy/kv/store_service.h"

#include "proxy/kv/kv_adapter.h"
#include "proxy/log.h"

namespace sidecar {

StoreService::StoreService(KvAdapter& adapter, StoreView view)
    : Service(adapter.loop()),
      adapter_(adapter),
      view_(std::move(view)),
      worker_(adapter.worker_index()),
      context_(adapter.context(), view_.id) {}

void StoreService::Update(const StoreView& view) {
  const bool moved = view.address != view_.address;
  // A request meant for this store must not reach another that has taken its old address.
  if (view.status != view_.status) CloseTunnels();
  // Whether a stream is inspected is settled when it opens.
  if (view.treatment.inspected != treatment().inspected) RenewStreams(kPatienceForRenewal);
  view_ = view;
  context_.SetTreatment(view.treatment);
  if (view.tombstone) DisconnectClients();
  if (view.tombstone || moved) {
    constexpr std::string_view kCause = "the store has left this address";
    DisconnectUpstreams(kCause);
    side_upstream_.Disconnect(kCause);
  }
}

void StoreService::NoteLoss(const StreamLoss& loss, StoreId via) {
  if (loss.blames_server() && via == treatment().path())
    context_.Note(Signal::kTransportFailed, loop().Now());
}

bool StoreService::HasFailedReplicaRead() const {
  return std::ranges::any_of(*view_.traffic, [&](const Traffic& worker) {
    return worker.replica_read_failed_in.load() >= treatment().since;
  });
}

std::unique_ptr<Call> StoreService::NewCall(CallStart start) {
  return adapter_.dispatch()(std::move(start), *this);
}

absl::StatusOr<Address> StoreService::HttpServer() const {
  if (view_.status.port != 0) return view_.status;
  return absl::UnavailableError(fmt::format("PD names no status address for store {}", view_.id));
}

}  // namespace sidecar

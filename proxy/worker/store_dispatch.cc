#include "proxy/cdc/feed_call.h"
#include "proxy/kv/batch_call.h"
#include "proxy/kv/kv_adapter.h"
#include "proxy/kv/opaque_calls.h"
#include "proxy/kv/unary_call.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"
#include "proxy/worker/dispatch.h"
#include "routing/ladder.h"

namespace sidecar {
namespace {

constexpr std::string_view kForwardedHost = "tikv-forwarded-host";
constexpr std::string_view kServing = "\x08\x01";  // HealthCheckResponse{status: SERVING}

std::unique_ptr<Call> NewOpaqueCall(CallStart start, StoreService& store) {
  if (PathOf(start.request).ends_with(kBatchMethod)) {
    return std::make_unique<OpaqueBatchCall>(std::move(start), store);
  }
  return std::make_unique<OpaqueCall>(std::move(start), store);
}

// The client is going round a store by itself, so the call is only readdressed. Its replies are
// the other store's, and say nothing about this one.
std::unique_ptr<Call> NewForwardedCall(CallStart start, StoreService& store,
                                       std::string_view target) {
  const StoreView* other = store.adapter().FindStoreAt(target);
  if (other == nullptr) {
    return RefusedCall(std::move(start),
                       absl::UnavailableError(fmt::format(
                           "cannot forward to {}: PD names no such store", Printable(target))));
  }
  start.request.Add({kForwardedHost, other->address.ToString()});
  return NewOpaqueCall(std::move(start), store);
}

std::unique_ptr<Call> NewHealthCheckOfDownStore(CallStart start, const StoreService& store) {
  const StoreView& view = store.view();
  if (!PassesHealthCheckWhileDown(view.cut_off, store.HasFailedReplicaRead(), view.since,
                                  store.loop().Now())) {
    return RefusedCall(std::move(start),
                       absl::UnavailableError(fmt::format("store {} is down", view.id)));
  }
  auto call = std::make_unique<Call>(std::move(start));
  call->FinishWithReply(kServing);
  return call;
}

}  // namespace

std::unique_ptr<Call> NewStoreCall(CallStart start, StoreService& store) {
  if (const auto target = start.request.Find(kForwardedHost)) {
    const std::string copy(*target);
    // Any further ones go too, since the store might obey another than the one that was checked.
    start.request.Remove(kForwardedHost);
    if (!copy.empty()) return NewForwardedCall(std::move(start), store, copy);
  }
  const std::string_view path = PathOf(start.request);
  if (store.adapter().mode() != Mode::kPassthrough && HasKnownEncoding(start.request)) {
    if (path.starts_with(kKvServicePrefix)) {
      const std::string_view method = path.substr(kKvServicePrefix.size());
      if (method == kBatchMethod) return std::make_unique<BatchCall>(std::move(start), store);
      if (const Command* command = FindCommand(method)) {
        return std::make_unique<UnaryCall>(std::move(start), store, *command);
      }
    } else if (path == kEventFeed || path == kEventFeedV2) {
      return std::make_unique<FeedCall>(std::move(start), store);
    }
  }
  if (store.shunned() && path == kHealthCheckPath) {
    return NewHealthCheckOfDownStore(std::move(start), store);
  }
  return NewOpaqueCall(std::move(start), store);
}

}  // namespace sidecar

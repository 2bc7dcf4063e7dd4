#include "proxy/cdc/feed_call.h"
#include "proxy/kv/batch_call.h"
#include "proxy/kv/health_check_call.h"
#include "proxy/kv/kv_adapter.h"
#include "proxy/kv/opaque_calls.h"
#include "proxy/kv/unary_call.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"
#include "proxy/worker/dispatch.h"

namespace sidecar {
namespace {

std::unique_ptr<Call> NewOpaqueCall(CallStart start, StoreService& store) {
  if (PathOf(start.request).ends_with(kBatchMethod)) {
    return std::make_unique<OpaqueBatchCall>(std::move(start), store);
  }
  return std::make_unique<OpaqueCall>(std::move(start), store);
}

const Command* UnaryCommandOf(const Headers& request) {
  const std::string_view path = PathOf(request);
  if (!path.starts_with(kKvServicePrefix) || !HasKnownEncoding(request)) return nullptr;
  return FindCommand(path.substr(kKvServicePrefix.size()));
}

// The client is going round a store by itself, so the call is only readdressed. Its replies are
// the other store's, and say nothing about this one.
std::unique_ptr<Call> NewForwardedCall(CallStart start, StoreService& store,
                                       std::string_view target) {
  StoreService* other = store.adapter().FindStoreAt(target);
  if (other == nullptr) {
    return RefusedCall(std::move(start),
                       absl::UnavailableError(fmt::format(
                           "cannot forward to {}: PD names no such store", Printable(target))));
  }
  // Java's client takes a read that times out for a cut link. No neighbour can get it through a
  // stuck pool, and this host reaches the store, so the read is treated as one sent there.
  if (const Command* command = UnaryCommandOf(start.request);
      command != nullptr && command->is_read() && other->treatment().reads_at_followers &&
      other->treatment().abandoned && store.treatment().enforced) {
    return std::make_unique<UnaryCall>(
        CallStart{start.client, std::move(start.request), other->side_upstream()}, *other,
        *command);
  }
  start.request.Add({kForwardedHost, other->view().address.ToString()});
  return NewOpaqueCall(std::move(start), store);
}

}  // namespace

std::unique_ptr<Call> NewStoreCall(SharedParts shared, CallStart start, StoreService& store) {
  if (!IsGrpc(start.request) && store.view().status.port != 0) {
    return std::make_unique<Call>(
        CallStart{start.client, std::move(start.request), store.status_upstream()});
  }
  if (const auto target = start.request.Find(kForwardedHost)) {
    const std::string copy(*target);
    // Any further ones go too, since the store might obey another than the one that was checked.
    start.request.Remove(kForwardedHost);
    if (!copy.empty()) return NewForwardedCall(std::move(start), store, copy);
  }
  const std::string_view path = PathOf(start.request);
  if (store.treatment().inspected && HasKnownEncoding(start.request)) {
    if (const Command* command = UnaryCommandOf(start.request)) {
      return std::make_unique<UnaryCall>(std::move(start), store, *command);
    }
    if (path.starts_with(kKvServicePrefix) &&
        path.substr(kKvServicePrefix.size()) == kBatchMethod) {
      return std::make_unique<BatchCall>(std::move(start), store);
    }
    if (path == kEventFeed || path == kEventFeedV2) {
      return std::make_unique<FeedCall>(std::move(start), store, shared.feeds);
    }
  }
  if ((store.is_avoided() || store.treatment().path() != 0) && path == kHealthCheckPath) {
    return std::make_unique<HealthCheckCall>(std::move(start), store);
  }
  return NewOpaqueCall(std::move(start), store);
}

}  // namespace sidecar

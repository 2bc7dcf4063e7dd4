#include "proxy/kv/store_service.h"

#include "proxy/cdc/feed_call.h"
#include "proxy/kv/batch_call.h"
#include "proxy/kv/kv_adapter.h"
#include "proxy/kv/opaque_calls.h"
#include "proxy/kv/unary_call.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"
#include "routing/ladder.h"

namespace sidecar {
namespace {

constexpr std::string_view kForwardedHost = "tikv-forwarded-host";
constexpr std::string_view kHealthCheck = "/grpc.health.v1.Health/Check";
constexpr std::string_view kServing = "\x08\x01";  // HealthCheckResponse{status: SERVING}

// The control loop needs to hear of each kind of evidence, not of each request.
constexpr Duration kReportPeriod = 10ms;

}  // namespace

StoreService::StoreService(Loop& loop, KvAdapter& adapter, StoreView view)
    : Service(loop),
      adapter_(adapter),
      view_(std::move(view)),
      traffic_(view_.traffic[adapter.worker_index()]),
      side_upstream_(loop, view_.address, /*shared=*/true) {}

void StoreService::Update(const StoreView& view) {
  const bool moved = view.address != view_.address;
  view_ = view;
  next_report_.fill(kLongAgo);
  if (view.tombstone) DisconnectClients();
  if (view.tombstone || moved) {
    constexpr std::string_view kCause = "the store has left this address";
    DisconnectUpstreams(kCause);
    side_upstream_.Disconnect(kCause);
  }
}

void StoreService::RecordFailure(const Command& command, RegionId region,
                                 const Reason& reason) const {
  adapter_.control().ReportVerdict({view_.id, region, &command}, {Action::kFail, reason});
}

void StoreService::ObserveReply(const Command& command, const RequestFacts& facts, Instant sent_at,
                                ReplyKind reply) {
  last_reply_ = loop().Now();
  traffic_.of(command).CountReply(reply, last_reply_ - sent_at);
  if (command.is_read()) last_read_reply_ = last_reply_;
  // Posted before the client can act on the reply, so that the same hint is not given again.
  if (facts.for_leader && (reply == ReplyKind::kNotLeader || reply == ReplyKind::kNoSuchRegion)) {
    adapter_.control().ReportNotLeader(facts.route.region, view_.id);
  }
  const std::optional<Signal> signal = SignalOf(command, reply);
  const bool healthy = view_.state == StoreState::kHealthy;
  if (!signal || (healthy ? signal == Signal::kReadServed : sent_at < view_.since)) return;
  Report({*signal, sent_at, {facts.route, facts.priority}});
}

void StoreService::ObserveOverdue(const Command& command, const RequestFacts& facts,
                                  Instant sent_at) {
  if ((command.is_read() ? last_read_reply_ : last_reply_) + kOverdue > loop().Now()) return;
  Report({Signal::kOverdue, sent_at, {facts.route, facts.priority}});
}

void StoreService::ObserveSilence() {
  Report({.signal = Signal::kOverdue, .sent_at = loop().Now()});
}

void StoreService::ObserveLoss(const StreamLoss& loss) {
  if (loss.connection_failed && adapter_.mode() != Mode::kPassthrough) {
    Report({.signal = Signal::kTransportFailed, .sent_at = loop().Now()});
  }
}

std::unique_ptr<Call> StoreService::NewCall(CallStart start) {
  if (const auto target = start.request.Find(kForwardedHost)) {
    const std::string copy(*target);
    // Any further ones go too, since the store might obey another than the one that was checked.
    start.request.Remove(kForwardedHost);
    if (!copy.empty()) return NewForwardedCall(std::move(start), copy);
  }
  const std::string_view path = PathOf(start.request);
  if (adapter_.mode() != Mode::kPassthrough && path.starts_with(kKvServicePrefix) &&
      HasKnownEncoding(start.request)) {
    const std::string_view method = path.substr(kKvServicePrefix.size());
    if (method == kBatchMethod) return std::make_unique<BatchCall>(std::move(start), *this);
    if (const Command* command = FindCommand(method)) {
      return std::make_unique<UnaryCall>(std::move(start), *this, *command);
    }
  }
  if (adapter_.mode() != Mode::kPassthrough && (path == kEventFeed || path == kEventFeedV2) &&
      HasKnownEncoding(start.request)) {
    return std::make_unique<FeedCall>(std::move(start), *this);
  }
  if (adapter_.mode() == Mode::kEnforce && view_.state == StoreState::kDown &&
      path == kHealthCheck) {
    return NewHealthCheckOfDownStore(std::move(start));
  }
  return NewOpaqueCall(std::move(start));
}

std::unique_ptr<Call> StoreService::NewOpaqueCall(CallStart start) {
  if (PathOf(start.request).ends_with(kBatchMethod)) {
    return std::make_unique<OpaqueBatchCall>(std::move(start), *this);
  }
  return std::make_unique<OpaqueCall>(std::move(start), *this);
}

// The client is going round a store by itself, so the call is only readdressed. Its replies are
// the other store's, and say nothing about this one.
std::unique_ptr<Call> StoreService::NewForwardedCall(CallStart start, std::string_view target) {
  const StoreView* store = adapter_.FindStoreAt(target);
  if (store == nullptr) {
    return RefusedCall(std::move(start),
                       absl::UnavailableError(fmt::format(
                           "cannot forward to {}: PD names no such store", Printable(target))));
  }
  start.request.Add({kForwardedHost, store->address.ToString()});
  return NewOpaqueCall(std::move(start));
}

// SERVING keeps the client's requests coming here, where they are held and then hinted. Once that
// cannot help, the failure lets the client try followers and its own forwarding.
std::unique_ptr<Call> StoreService::NewHealthCheckOfDownStore(CallStart start) {
  if (view_.cut_off || loop().Now() >= view_.since + kElectionWindow) {
    return RefusedCall(std::move(start),
                       absl::UnavailableError(fmt::format("store {} is down", view_.id)));
  }
  auto call = std::make_unique<Call>(std::move(start));
  call->FinishWithReply(kServing);
  return call;
}

void StoreService::Report(const Evidence& evidence) {
  Instant& next = next_report_.at(static_cast<size_t>(evidence.signal));
  if (loop().Now() < next) return;
  next = loop().Now() + kReportPeriod;
  adapter_.control().Report(view_.id, evidence);
}

}  // namespace sidecar

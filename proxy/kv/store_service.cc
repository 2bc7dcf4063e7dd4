#include "proxy/kv/store_service.h"

#include "proxy/kv/kv_adapter.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

// The control loop needs to hear of each kind of evidence, not of each request.
constexpr Duration kReportPeriod = 10ms;

bool IsNews(Signal signal, Instant sent_at, const StoreView& store) {
  const bool served = signal == Signal::kReadServed;
  if (store.state == StoreState::kHealthy) return !served;
  return sent_at >= store.since || (served && store.state == StoreState::kSuspect);
}

}  // namespace

StoreService::StoreService(Loop& loop, KvAdapter& adapter, Dispatch dispatch, StoreView view)
    : Service(loop),
      dispatch_(dispatch),
      adapter_(adapter),
      view_(std::move(view)),
      worker_(adapter.worker_index()),
      side_upstream_(loop, view_.address, /*shared=*/true),
      status_upstream_(loop, view_.status, /*shared=*/true) {}

void StoreService::Update(const StoreView& view) {
  const bool moved = view.address != view_.address;
  // A request meant for this store must not reach another that has taken its old address.
  if (view.status != view_.status) CloseTunnels();
  view_ = view;
  next_report_ = {};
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
                                const Reply& reply) {
  last_reply_ = loop().Now();
  traffic().of(command).CountReply(reply.kind, last_reply_ - sent_at);
  // Posted before the client can act on the reply, so that the same hint is not given again.
  if (facts.for_leader &&
      (reply.kind == ReplyKind::kNotLeader || reply.kind == ReplyKind::kNoSuchRegion)) {
    adapter_.control().ReportNotLeader(facts.route.region, view_.id);
  }
  const std::optional<Signal> signal = SignalOf(command, reply);
  if (!signal) return;
  last_read_reply_.at(facts.read_class.pool()) = last_reply_;
  if (IsNews(*signal, sent_at, view_)) Report({*signal, sent_at, {facts.route, facts.read_class}});
}

void StoreService::ObserveOverdue(const Command& command, const RequestFacts& facts,
                                  Instant sent_at) {
  const Instant last =
      command.is_read() ? last_read_reply_.at(facts.read_class.pool()) : last_reply_;
  if (last + kOverdue > loop().Now()) return;
  Report({Signal::kOverdue, sent_at, {facts.route, facts.read_class}});
}

void StoreService::ObserveSilence() {
  Report({.signal = Signal::kOverdue, .sent_at = loop().Now()});
}

void StoreService::ObserveLoss(const StreamLoss& loss) {
  if (loss.connection_failed && !loss.own_shortage && adapter_.mode() != Mode::kPassthrough) {
    Report({.signal = Signal::kTransportFailed, .sent_at = loop().Now()});
  }
}

bool StoreService::HasFailedReplicaRead() const {
  return std::ranges::any_of(*view_.traffic, [&](const Traffic& worker) {
    return worker.replica_read_failed_in.load() >= view_.since;
  });
}

bool StoreService::steers() const { return adapter_.mode() == Mode::kEnforce; }

absl::StatusOr<Address> StoreService::HttpServer() const {
  if (view_.status.port != 0) return view_.status;
  return absl::UnavailableError(fmt::format("PD names no status address for store {}", view_.id));
}

void StoreService::Report(const Evidence& evidence) {
  Instant& next =
      next_report_.at(evidence.target.read_class.pool()).at(static_cast<size_t>(evidence.signal));
  if (loop().Now() < next) return;
  next = loop().Now() + kReportPeriod;
  adapter_.control().Report(view_.id, evidence);
}

}  // namespace sidecar

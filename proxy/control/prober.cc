#include "proxy/control/prober.h"

#include <absl/strings/match.h>

#include "health/probe_request.h"
#include "proto/batch.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

ProbeOutcome OutcomeOf(const absl::Status& failure) {
  if (absl::IsResourceExhausted(failure)) return ProbeOutcome::kNotSent;
  if (absl::IsDeadlineExceeded(failure)) return ProbeOutcome::kUnanswered;
  // A store that shuts down cancels its calls.
  if (absl::IsUnavailable(failure) || absl::IsCancelled(failure)) return ProbeOutcome::kUnreachable;
  return ProbeOutcome::kInconclusive;
}

// A store's own error shows that the link works. A neighbour's shows nothing.
PingOutcome PingOutcomeOf(const absl::Status& status, bool direct) {
  switch (OutcomeOf(status)) {
    case ProbeOutcome::kNotSent:
      return PingOutcome::kNotSent;
    case ProbeOutcome::kUnanswered:
      return PingOutcome::kUnanswered;
    case ProbeOutcome::kUnreachable:
      return absl::StrContains(status.message(), "TLS: ") ? PingOutcome::kDistrusted
                                                          : PingOutcome::kFailed;
    default:
      return direct || status.ok() ? PingOutcome::kAnswered : PingOutcome::kFailed;
  }
}

ProbeResult ResultOf(const ReadClass& probe, const absl::StatusOr<std::string_view>& answer) {
  return answer.ok() ? ClassifyProbeReply(probe, *answer) : ProbeResult{OutcomeOf(answer.status())};
}

}  // namespace

void Prober::Probe(ProbeRead read, OnRead on_read) {
  const bool connected = rpc_.IsConnectedTo(read.road.server);
  const auto probe =
      std::make_shared<OpenProbe>(OpenProbe{std::move(read), std::move(on_read), connected});
  probes_[probe->read.order.target.route.peer.store] = probe;
  Attempt(probe);
}

void Prober::Attempt(const std::shared_ptr<OpenProbe>& probe) {
  Send(probe->read, true, [probe](ProbeResult result) {
    if (probe->on_read) std::exchange(probe->on_read, nullptr)(result);
  });
}

void Prober::LookUp(const Road& road, const Route& route, OnRead on_read) {
  std::unique_ptr<LookupBatcher>& reader = batches_[route.peer.store];
  if (!reader) reader = std::make_unique<LookupBatcher>(loop_, rpc_);
  reader->Read(road, EncodeProbe({.target = {route}, .timeout = kLookupTimeout}, api_v2_).message,
               [this, server = road.server, on_read = std::move(on_read)](
                   const absl::StatusOr<std::string_view>& answer) mutable {
                 const ProbeResult result = ResultOf({}, answer);
                 if (result.outcome == ProbeOutcome::kWrongStore) rpc_.Redial(server);
                 on_read(result);
               });
}

// A firewall may have forgotten the probe's connection, which is no fault of the store's. So the
// ping takes a new one, and if that works, the probe follows it.
void Prober::Ping(StoreId store, const Address& server, absl::AnyInvocable<void(bool)> on_done) {
  const std::shared_ptr<OpenProbe> probe = probes_[store].lock();
  const bool afresh = probe && std::exchange(probe->on_old_connection, false);
  rpc_.Call(
      {.server = server,
       .method = kHealthCheckPath,
       .timeout = kPingTimeout,
       .on_new_connection = afresh},
      [=, this, on_done = std::move(on_done)](const absl::StatusOr<std::string>& answer) mutable {
        const ProbeOutcome outcome = OutcomeOf(answer.status());
        if (afresh && outcome == ProbeOutcome::kUnreachable) {
          Ping(store, server,
               std::move(on_done));  // The old one may work, as after a bad rotation.
          return;
        }
        const bool answered =
            outcome != ProbeOutcome::kUnanswered && outcome != ProbeOutcome::kUnreachable;
        if (afresh && answered && probe->on_read) Attempt(probe);
        on_done(answered);
      });
}

void Prober::PingLink(const Road& road, Duration timeout,
                      absl::AnyInvocable<void(PingOutcome)> on_done) {
  const std::string empty = EncodeBatchEntry(kEmptyCommandTag, "");
  const BatchEntry entry{.encoded = empty};
  rpc_.Call(
      road.Call(kBatchPath, BuildBatch({&entry, 1}), timeout),
      [on_done = std::move(on_done),
       direct = road.forward_to.empty()](const absl::StatusOr<std::string>& end) mutable {
        on_done(PingOutcomeOf(end.status(), direct));
      },
      [](std::string_view /*reply*/) {});
}

// A store's state says that it cannot be reached, and only this says why.
void Prober::LogNewFailure(const ProbeRead& read, ProbeOutcome outcome,
                           const absl::Status& status) {
  const StoreId store = read.order.target.route.peer.store;
  if (outcome != ProbeOutcome::kUnreachable) {
    failures_.erase(store);
  } else if (std::exchange(failures_[store], status) != status) {
    static ThrottledWarning warning;
    warning.Log(fmt::format("store {} failed a probe: {}", store, MessageOf(status)));
  }
}

void Prober::Send(ProbeRead read, bool may_switch_api, OnRead on_read) {
  ProbeRequest request = EncodeProbe(read.order, api_v2_);
  const Rpc rpc = read.road.Call(request.path, std::move(request.message), read.order.timeout);
  rpc_.Call(rpc, [this, read = std::move(read), may_switch_api, sent_v2 = api_v2_,
                  on_read = std::move(on_read)](const absl::StatusOr<std::string>& answer) mutable {
    const ProbeResult result = ResultOf(read.order.target.read_class, answer);
    LogNewFailure(read, result.outcome, answer.status());
    if (result.outcome == ProbeOutcome::kWrongStore) rpc_.Redial(read.road.server);
    if (result.outcome == ProbeOutcome::kWrongApi && may_switch_api) {
      api_v2_ = !sent_v2;
      Send(std::move(read), false, std::move(on_read));
    } else {
      on_read(result);
    }
  });
}

}  // namespace sidecar

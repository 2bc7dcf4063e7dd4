#include "proxy/control/prober.h"

#include <sys/eventfd.h>

#include "proto/kv.pb.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

// PD counts ids up from 1.
constexpr RegionId kUnusedRegion = RegionId{1} << 62U;

// API V2 wants the raw prefix and a keyspace. Load-based splitting may pick any key that is read,
// so this one is also in the padded groups of eight that transactional clients decode boundaries
// from.
constexpr std::string_view kProbeKey = "r\0\0\0tikv\xFFsidecar\0\xFE"sv;

// TiKV refuses it after the snapshot and before the read. On API V2, to read a key outside the
// region is a critical error, which alerts the operator or, by a setting, stops the store.
constexpr const char* kNoSuchColumnFamily = "probe";

// gRPC does not always name this cause.
bool IsOutOfDescriptors(const absl::Status& failure) {
  return MessageOf(failure).find("Too many open files") != std::string::npos ||
         !Fd(eventfd(0, EFD_CLOEXEC)).valid();
}

ProbeOutcome OutcomeOf(const absl::Status& failure) {
  if (absl::IsUnavailable(failure) && IsOutOfDescriptors(failure)) return ProbeOutcome::kNotSent;
  if (absl::IsDeadlineExceeded(failure)) return ProbeOutcome::kUnanswered;
  // A store that shuts down cancels its calls.
  if (absl::IsUnavailable(failure) || absl::IsCancelled(failure)) return ProbeOutcome::kUnreachable;
  return ProbeOutcome::kInconclusive;
}

ProbeResult ResultOf(const absl::StatusOr<std::string_view>& answer) {
  return answer.ok() ? ClassifyProbeReply(*answer) : ProbeResult{OutcomeOf(answer.status())};
}

}  // namespace

std::string RawGetOf(const ProbeRead& read, bool api_v2) {
  const Route& route = read.target.route;
  pb::RawGetRequest request;
  request.set_key(std::string(kProbeKey));
  request.set_cf(kNoSuchColumnFamily);
  pb::Context& context = *request.mutable_context();
  context.set_region_id(route.region == 0 ? kUnusedRegion : route.region);
  context.mutable_region_epoch()->set_conf_ver(route.epoch.conf_version);
  context.mutable_region_epoch()->set_version(route.epoch.version);
  context.mutable_peer()->set_id(route.peer.id);
  context.mutable_peer()->set_store_id(route.peer.store);
  context.set_max_execution_duration_ms(static_cast<uint64_t>(read.timeout / 1ms));
  if (api_v2) context.set_api_version(2);
  if (read.target.priority != 0) {
    context.mutable_resource_control_context()->set_override_priority(read.target.priority);
  }
  return request.SerializeAsString();
}

void Prober::LookUp(const Address& server, const Route& route, OnRead on_read) {
  std::unique_ptr<BatchReader>& reader = batches_[route.peer.store];
  if (!reader) reader = std::make_unique<BatchReader>(loop_);
  reader->Read(server, RawGetOf({server, {route}, kLookupTimeout}, api_v2_),
               [&reader = *reader, on_read = std::move(on_read)](
                   const absl::StatusOr<std::string_view>& answer) mutable {
                 const ProbeResult result = ResultOf(answer);
                 if (result.outcome == ProbeOutcome::kWrongStore) reader.Redial();
                 on_read(result);
               });
}

void Prober::Ping(const Address& server, Duration timeout, absl::AnyInvocable<void(bool)> on_done) {
  rpc_.Call(
      {server, kHealthCheckPath, "", timeout},
      [on_done = std::move(on_done)](const absl::StatusOr<std::string>& answer) mutable {
        const ProbeOutcome outcome = OutcomeOf(answer.status());
        on_done(outcome != ProbeOutcome::kUnanswered && outcome != ProbeOutcome::kUnreachable);
      });
}

// A store's state says that it cannot be reached, and only this says why.
void Prober::LogNewFailure(const ProbeRead& read, ProbeOutcome outcome,
                           const absl::Status& status) {
  const StoreId store = read.target.route.peer.store;
  if (outcome != ProbeOutcome::kUnreachable) {
    failures_.erase(store);
  } else if (std::exchange(failures_[store], status) != status) {
    static ThrottledWarning warning;
    warning.Log(fmt::format("store {} ({}): a probe failed: {}", store, read.server.ToString(),
                            Printable(MessageOf(status))));
  }
}

void Prober::Send(ProbeRead read, bool may_switch_api, OnRead on_read) {
  Rpc rpc{read.server, kRawGetMethod, RawGetOf(read, api_v2_), read.timeout};
  if (!read.forward_to.empty()) rpc.metadata = {"tikv-forwarded-host", read.forward_to};
  rpc_.Call(rpc, [this, read = std::move(read), may_switch_api, sent_v2 = api_v2_,
                  on_read = std::move(on_read)](const absl::StatusOr<std::string>& answer) mutable {
    const ProbeResult result = ResultOf(answer);
    if (read.forward_to.empty()) LogNewFailure(read, result.outcome, answer.status());
    if (result.outcome == ProbeOutcome::kWrongStore) rpc_.Redial(read.server);
    if (result.outcome == ProbeOutcome::kWrongApi && may_switch_api) {
      api_v2_ = !sent_v2;
      Send(std::move(read), false, std::move(on_read));
    } else {
      on_read(result);
    }
  });
}

}  // namespace sidecar

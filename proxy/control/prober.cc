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

// Unlike a plan, it is valid with no data, so the store counts no error, which could raise an
// alert.
constexpr int kChecksumRequest = 105;

// A full pool's estimate is far above this, and an idle one's far below.
constexpr uint32_t kLongestProbeQueueMs = 10;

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

ProbeResult ResultOf(const ReadClass& probe, const absl::StatusOr<std::string_view>& answer) {
  return answer.ok() ? ClassifyProbeReply(probe, *answer) : ProbeResult{OutcomeOf(answer.status())};
}

pb::Context ContextOf(const ProbeOrder& order, bool api_v2) {
  const auto& [route, read_class] = order.target;
  pb::Context context;
  context.set_region_id(route.region == 0 ? kUnusedRegion : route.region);
  context.mutable_region_epoch()->set_conf_ver(route.epoch.conf_version);
  context.mutable_region_epoch()->set_version(route.epoch.version);
  context.mutable_peer()->set_id(route.peer.id);
  context.mutable_peer()->set_store_id(route.peer.store);
  context.set_max_execution_duration_ms(static_cast<uint64_t>(order.timeout / 1ms));
  if (api_v2) context.set_api_version(2);
  if (!order.may_queue) context.set_busy_threshold_ms(kLongestProbeQueueMs);
  context.set_priority(read_class.priority);
  if (read_class.group_priority != 0 || !read_class.group.view().empty()) {
    pb::Context::ResourceControl& control = *context.mutable_resource_control_context();
    control.set_resource_group_name(std::string(read_class.group.view()));
    control.set_override_priority(read_class.group_priority);
  }
  return context;
}

}  // namespace

Rpc RpcOf(const ProbeRead& read, bool api_v2) {
  Rpc rpc{.server = read.server, .timeout = read.order.timeout};
  if (!read.forward_to.empty()) rpc.metadata = {"tikv-forwarded-host", read.forward_to};
  if (read.order.target.read_class.coprocessor) {
    pb::CoprocessorRequest request;
    *request.mutable_context() = ContextOf(read.order, api_v2);
    request.set_tp(kChecksumRequest);
    request.set_start_ts(1);  // A later one would raise the store's maximum timestamp.
    rpc.method = "/tikvpb.Tikv/Coprocessor";
    rpc.request = request.SerializeAsString();
  } else {
    pb::RawGetRequest request;
    *request.mutable_context() = ContextOf(read.order, api_v2);
    request.set_key(std::string(kProbeKey));
    request.set_cf(kNoSuchColumnFamily);
    rpc.method = "/tikvpb.Tikv/RawGet";
    rpc.request = request.SerializeAsString();
  }
  return rpc;
}

void Prober::Probe(ProbeRead read, OnRead on_read) {
  const bool connected = rpc_.IsConnectedTo(read.server);
  const auto probe =
      std::make_shared<OpenProbe>(OpenProbe{std::move(read), std::move(on_read), connected});
  probes_[probe->read.order.target.route.peer.store] = probe;
  Attempt(probe);
}

void Prober::Attempt(const std::shared_ptr<OpenProbe>& probe) {
  Read(probe->read, [probe](ProbeResult result) {
    if (probe->on_read) std::exchange(probe->on_read, nullptr)(result);
  });
}

void Prober::LookUp(const Address& server, const Route& route, OnRead on_read) {
  std::unique_ptr<BatchReader>& reader = batches_[route.peer.store];
  if (!reader) reader = std::make_unique<BatchReader>(loop_);
  const ProbeRead read{server, {.target = {route}, .timeout = kLookupTimeout}};
  reader->Read(server, RpcOf(read, api_v2_).request,
               [&reader = *reader, on_read = std::move(on_read)](
                   const absl::StatusOr<std::string_view>& answer) mutable {
                 const ProbeResult result = ResultOf({}, answer);
                 if (result.outcome == ProbeOutcome::kWrongStore) reader.Redial();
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

// A store's state says that it cannot be reached, and only this says why.
void Prober::LogNewFailure(const ProbeRead& read, ProbeOutcome outcome,
                           const absl::Status& status) {
  const StoreId store = read.order.target.route.peer.store;
  if (outcome != ProbeOutcome::kUnreachable) {
    failures_.erase(store);
  } else if (std::exchange(failures_[store], status) != status) {
    static ThrottledWarning warning;
    warning.Log(fmt::format("store {} ({}): a probe failed: {}", store, read.server.ToString(),
                            Printable(MessageOf(status))));
  }
}

void Prober::Send(ProbeRead read, bool may_switch_api, OnRead on_read) {
  const Rpc rpc = RpcOf(read, api_v2_);
  rpc_.Call(rpc, [this, read = std::move(read), may_switch_api, sent_v2 = api_v2_,
                  on_read = std::move(on_read)](const absl::StatusOr<std::string>& answer) mutable {
    const ProbeResult result = ResultOf(read.order.target.read_class, answer);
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

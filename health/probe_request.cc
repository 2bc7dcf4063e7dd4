#include "health/probe_request.h"

#include "proto/kv.pb.h"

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

ProbeRequest EncodeProbe(const ProbeOrder& order, bool api_v2) {
  if (order.target.read_class.coprocessor) {
    pb::CoprocessorRequest request;
    *request.mutable_context() = ContextOf(order, api_v2);
    request.set_tp(kChecksumRequest);
    request.set_start_ts(1);  // A later one would raise the store's maximum timestamp.
    return {"/tikvpb.Tikv/Coprocessor", request.SerializeAsString()};
  }
  pb::RawGetRequest request;
  *request.mutable_context() = ContextOf(order, api_v2);
  request.set_key(std::string(kProbeKey));
  request.set_cf(kNoSuchColumnFamily);
  return {"/tikvpb.Tikv/RawGet", request.SerializeAsString()};
}

}  // namespace sidecar

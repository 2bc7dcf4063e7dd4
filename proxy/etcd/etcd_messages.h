#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "health/time.h"
#include "proto/etcd.pb.h"
#include "routing/feeds/capture.h"

namespace sidecar {

inline constexpr std::string_view kEtcdRange = "/etcdserverpb.KV/Range";
inline constexpr std::string_view kEtcdPut = "/etcdserverpb.KV/Put";
inline constexpr std::string_view kEtcdDelete = "/etcdserverpb.KV/DeleteRange";
inline constexpr std::string_view kLeaseGrant = "/etcdserverpb.Lease/LeaseGrant";
inline constexpr std::string_view kLeaseRevoke = "/etcdserverpb.Lease/LeaseRevoke";
inline constexpr std::string_view kLeaseTimeToLive = "/etcdserverpb.Lease/LeaseTimeToLive";

// Nothing unless it is a capture key with a lease, whose value names an address.
std::optional<Capture> CaptureOf(const std::string& key, std::string_view value, LeaseId lease);

// A member that does not lead keeps its leases for ever, and reports some 290 years.
inline constexpr std::chrono::seconds kEndlessTtl{INT32_MAX};

// At most kEndlessTtl.
Duration TtlOf(const pb::etcd::LeaseResponse& response);

}  // namespace sidecar

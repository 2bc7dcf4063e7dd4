// What every PD answer has in common.
#pragma once

#include <absl/status/status.h>

#include <limits>
#include <string_view>

#include "proto/ids.h"
#include "proto/pd.pb.h"
#include "proxy/log.h"

namespace sidecar {

inline constexpr std::string_view kPdForwardedHost = "pd-forwarded-host";
inline constexpr std::string_view kGetMembers = "/pdpb.PD/GetMembers";
inline constexpr std::string_view kTso = "/pdpb.PD/Tso";
inline constexpr std::string_view kQueryRegion = "/pdpb.PD/QueryRegion";
inline constexpr std::string_view kGetAllStores = "/pdpb.PD/GetAllStores";
inline constexpr std::string_view kGetRegionById = "/pdpb.PD/GetRegionByID";
inline constexpr std::string_view kScanRegions = "/pdpb.PD/ScanRegions";
inline constexpr std::string_view kEtcdPrefix = "/etcdserverpb.";
inline constexpr std::string_view kEtcdMemberList = "/etcdserverpb.Cluster/MemberList";
inline constexpr std::string_view kLeaseKeepAlive = "/etcdserverpb.Lease/LeaseKeepAlive";

inline absl::Status ParseAnswer(std::string_view payload, google::protobuf::MessageLite& answer) {
  if (payload.size() <= std::numeric_limits<int>::max() &&
      answer.ParseFromArray(payload.data(), static_cast<int>(payload.size()))) {
    return absl::OkStatus();
  }
  return absl::InternalError(
      "malformed message: not valid protobuf, or nested past the limit of 100 levels");
}

// PD reports many failures in the header, with a gRPC status of OK.
inline absl::Status StatusOf(const pb::ResponseHeader& header, ClusterId cluster) {
  if (header.error().type() != pb::ResponseHeader::Error::OK) {
    return absl::UnavailableError("PD says: " + Printable(header.error().message()));
  }
  if (header.cluster_id() != cluster) return absl::UnavailableError("the PD is another cluster's");
  return absl::OkStatus();
}

}  // namespace sidecar

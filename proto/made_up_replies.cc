#include "proto/made_up_replies.h"

#include "proto/kv.pb.h"
#include "proto/wire.h"

namespace sidecar {
namespace {

std::string ReplyWith(const Command& command, const pb::RegionError& error) {
  std::string reply;
  AppendBytesField(reply, command.region_error_field, error.SerializeAsString());
  return reply;
}

}  // namespace

std::string NotLeaderReply(const Command& command, RegionId region, const Peer& leader) {
  pb::RegionError error;
  error.set_message("tikv-sidecar: the leader is on another store");
  error.mutable_not_leader()->set_region_id(region);
  error.mutable_not_leader()->mutable_leader()->set_id(leader.id);
  error.mutable_not_leader()->mutable_leader()->set_store_id(leader.store);
  return ReplyWith(command, error);
}

std::string RegionNotFoundReply(const Command& command, RegionId region) {
  pb::RegionError error;
  error.set_message("tikv-sidecar: ask PD for this region again");
  error.mutable_region_not_found()->set_region_id(region);
  return ReplyWith(command, error);
}

}  // namespace sidecar

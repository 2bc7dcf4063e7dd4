// One snapshot read, taken to a follower. Destroying it cancels it.
#pragma once

#include "proxy/kv/apply_check.h"
#include "proxy/kv/store_service.h"
#include "proxy/relay/side_call.h"

namespace sidecar {

class FollowerRead {
 public:
  // Either may destroy the read.
  using OnReply = absl::AnyInvocable<void(ReplyKind reply)>;
  using OnDone = absl::AnyInvocable<void(bool good)>;

  struct Order {
    const Command& command;
    std::string_view request;  // As it was addressed to the leader.
    const Headers& client_headers;
    Route at_follower;
  };

  FollowerRead(StoreService& leader, StoreService& follower, const Order& order, OnReply on_reply);
  FollowerRead(FollowerRead&&) = delete;
  ~FollowerRead();

  // Finds out whether the leader could have given the response.
  void Prove(OnDone on_proof);
  std::string_view response() const { return response_.view; }
  const Peer& peer() const { return at_follower_.peer; }

 private:
  StoreService& leader_;
  StoreService& follower_;
  Route at_follower_;
  SideCall call_;
  Bytes response_;
  std::shared_ptr<ApplyCheck> check_;
  WithheldAnswers::Id withheld_as_ = 0;
};

}  // namespace sidecar

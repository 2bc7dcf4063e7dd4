// One snapshot read, taken to a follower. Destroying it cancels it.
#pragma once

#include "proxy/kv/apply_check.h"
#include "proxy/kv/store_service.h"

namespace sidecar {

class FollowerRead {
 public:
  // Gets only a response that the leader could have given. It may destroy this.
  using OnDone = absl::AnyInvocable<void(std::optional<std::string_view> response)>;

  struct Order {
    const Command& command;
    std::string_view request;  // As it was addressed to the leader.
    const Headers& client_headers;
    Route at_follower;
  };

  FollowerRead(StoreService& leader, StoreService& follower, const Order& order, OnDone on_done);
  FollowerRead(FollowerRead&&) = delete;
  ~FollowerRead();

 private:
  void OnResponse(const absl::StatusOr<std::string_view>& response);
  void OnChecked(bool safe);

  StoreService& leader_;
  StoreService& follower_;
  const Command& command_;
  Route at_follower_;
  OnDone on_done_;
  SideCall call_;
  Bytes response_;
  std::shared_ptr<ApplyCheck> check_;
  WithheldAnswers::Id withheld_as_ = 0;
};

}  // namespace sidecar

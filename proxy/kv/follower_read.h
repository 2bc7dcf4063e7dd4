// One snapshot read, taken to a follower. Destroying it cancels it.
#pragma once

#include "proxy/kv/apply_check.h"
#include "proxy/kv/read_fold.h"
#include "proxy/relay/side_call.h"

namespace sidecar {

class FollowerRead final : ReadFold::Reader {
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
  ~FollowerRead() override;

  // Finds out whether the leader could have given the response.
  void Prove(OnDone on_proof);
  std::string_view response() const { return response_.view; }
  const Peer& peer() const { return at_follower_.peer; }

 private:
  void OnFoldedReply(std::string_view response) override { OnResponse(response); }
  void OnFoldLost(const StreamLoss& /*loss*/) override { OnResponse(std::nullopt); }
  void OnUnfolded() override { OnResponse(std::nullopt); }
  void OnResponse(std::optional<std::string_view> response);

  StoreService& leader_;
  StoreService& follower_;
  Route at_follower_;
  const Command& command_;
  OnReply on_reply_;
  ReadFold::Seat seat_;
  std::optional<SideCall> call_;  // Without a seat.
  Bytes response_;
  std::shared_ptr<ApplyCheck> check_;
  WithheldAnswers::Id withheld_as_ = 0;
};

}  // namespace sidecar

// The PD listener on one worker: it follows the leader.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <string>

#include "proxy/link/control_link.h"
#include "proxy/link/views.h"
#include "proxy/options.h"
#include "proxy/relay/service.h"

namespace sidecar {

class LeaderCall;

class PdService final : public Service {
 public:
  using Dispatch = std::function<std::unique_ptr<Call>(CallStart, PdService&)>;

  PdService(Loop& loop, ControlLink& control, Dispatch dispatch, const Options& options,
            PdTraffic& traffic);

  void Update(const PdView& view);

  // While it is, no address is rewritten.
  void SetReleased(bool released);
  bool released() const { return released_; }

  // Learns from an answer to GetMembers, and returns the one for the client.
  absl::StatusOr<std::string> OnMembers(std::string_view answer);
  void ReportTrouble();
  bool leader_in_doubt() const;
  // Registered calls hear of each new view.
  void Register(LeaderCall& call) { leader_calls_.insert(&call); }
  void Unregister(LeaderCall& call) { leader_calls_.erase(&call); }

  size_t& waiting_bytes() { return waiting_bytes_; }
  PdTraffic& traffic() const { return traffic_; }
  ControlLink& control() const { return control_; }
  const PdView& view() const { return view_; }
  const Address& advertised() const { return advertised_; }
  const std::string& url() const { return url_; }

 private:
  std::unique_ptr<Call> NewCall(CallStart start) override {
    return dispatch_(std::move(start), *this);
  }
  const Address& server() const override { return view_.route.address; }
  StoreId store_id() const override { return 0; }
  bool IsFarewell(std::string_view path) const override;
  absl::StatusOr<Address> HttpServer() const override;

  Dispatch dispatch_;
  ControlLink& control_;
  PdTraffic& traffic_;
  Address advertised_;
  std::string url_;
  PdView view_;
  bool released_ = false;
  size_t waiting_bytes_ = 0;
  Instant troubled_at_ = kLongAgo;
  absl::flat_hash_set<LeaderCall*> leader_calls_;
};

}  // namespace sidecar

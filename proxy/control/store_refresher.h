#pragma once

#include <optional>

#include "health/jitter.h"
#include "proxy/control/pd_client.h"
#include "proxy/control/store_directory.h"

namespace sidecar {

// Keeps the directory in step with PD. A client would ask PD for a store's address after a failure,
// but here its connection never fails, so the sidecar has to do that for it.
class StoreRefresher {
 public:
  StoreRefresher(Loop& loop, PdClient& pd, StoreDirectory& directory, Task on_first_list);

  // A store has gone down, or PD has come back. Refreshes are quicker for a while.
  void Hurry();

  // Of the latest attempt; nothing before the first has ended.
  const std::optional<absl::Status>& outcome() const { return outcome_; }
  bool ever_succeeded() const { return ever_succeeded_; }

 private:
  void Refresh();
  void Plan();

  Loop& loop_;
  PdClient& pd_;
  StoreDirectory& directory_;
  Task on_first_list_;
  Jitter jitter_;
  Budget budget_{1, 3};
  Instant hurried_at_;
  bool wanted_now_ = false;
  bool out_ = false;
  bool ever_succeeded_ = false;
  std::optional<absl::Status> outcome_;
  Timer timer_{loop_, [this] { Refresh(); }};
};

}  // namespace sidecar

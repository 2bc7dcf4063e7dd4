// Taking the sidecar out. Clients are told the cluster's real addresses, and are served for as long
// as they still come.
#pragma once

#include <absl/status/status.h>

#include "proxy/worker/worker_pool.h"

namespace sidecar {

class Release {
 public:
  Release(Loop& loop, WorkerPool& workers, bool may_have_clients);

  // Fails where clients could not do without the sidecar.
  absl::Status Set(bool released, const Network& network);

  bool begun() const { return begun_; }
  bool complete() const { return begun_ && complete_; }
  const std::vector<ClientConnection>& remaining() const { return remaining_; }

 private:
  void Survey();
  void OnSurveyed(std::vector<ClientConnection> connections);

  Loop& loop_;
  WorkerPool& workers_;
  bool begun_ = false;
  bool complete_ = false;
  Instant complete_at_;  // If nobody comes until then.
  size_t workers_to_answer_ = 0;
  std::vector<ClientConnection> surveyed_;
  std::vector<ClientConnection> remaining_;
  Timer timer_{loop_, [this] { Survey(); }};
};

}  // namespace sidecar

// Runs the capture registry for all workers, and makes its calls to etcd on the control loop.
//
// It takes a lock where the rest of the sidecar posts, because a keepalive and the decision to
// revoke its lease must be in one order. Both come a few times a second at most.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <mutex>

#include "proto/etcd.pb.h"
#include "proxy/admin/journal.h"
#include "proxy/admin/metrics.h"
#include "proxy/control/pd_client.h"
#include "routing/capture_registry.h"

namespace sidecar {

// The public methods are for any thread.
class CaptureDesk final : CaptureRegistry::Effects {
 public:
  CaptureDesk(Loop& control, PdClient& pd, Metrics& metrics, Journal& journal, GhostRule rule)
      : loop_(control), pd_(pd), metrics_(metrics), journal_(journal), registry_(*this, rule) {}

  // 0 if the Put is to go on at once. Otherwise `on_released` is called on the control loop.
  Ticket Hold(Capture capture, std::function<void()> on_released);
  void Withdraw(Ticket ticket);

  // Returns `use(registry, now)`.
  template <typename Use>
  auto With(Use use) {
    const std::lock_guard lock(mutex_);
    return use(registry_, std::chrono::steady_clock::now());
  }

 private:
  // On the control loop, under the lock.
  void List(Ticket ticket, std::string_view prefix) override;
  void AskLeaseTime(Ticket ticket, LeaseId lease) override;
  void Remove(Ticket ticket, const Capture& ghost, Removal how) override;
  void Release(Ticket ticket) override;
  void GhostIsGone(const Capture& ghost, Removal how) override;

  template <typename OnAnswer>
  void Call(std::string_view method, const google::protobuf::MessageLite& request,
            OnAnswer on_answer);
  void Wake();
  void RecordHold(bool enforced);

  Loop& loop_;
  PdClient& pd_;
  Metrics& metrics_;
  Journal& journal_;
  Timer timer_{loop_, [this] { Wake(); }};

  std::mutex mutex_;  // For all below.
  CaptureRegistry registry_;
  Ticket last_ticket_ = 0;
  absl::flat_hash_map<Ticket, std::function<void()>> waiting_;
};

}  // namespace sidecar

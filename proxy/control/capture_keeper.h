// Makes the capture registry's calls to etcd, on the control loop.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <mutex>

#include "proto/etcd.pb.h"
#include "proxy/admin/journal.h"
#include "proxy/admin/metrics.h"
#include "proxy/control/pd_client.h"
#include "proxy/etcd/shared_captures.h"

namespace sidecar {

class CaptureKeeper final : public SharedCaptures {
 public:
  CaptureKeeper(Loop& control, PdClient& pd, Metrics& metrics, Journal& journal, GhostRule rule)
      : SharedCaptures(rule), loop_(control), pd_(pd), metrics_(metrics), journal_(journal) {}

  Ticket Hold(Capture capture, std::function<void()> on_released) override;
  void Withdraw(Ticket ticket) override;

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

  // Under the lock.
  Ticket last_ticket_ = 0;
  absl::flat_hash_map<Ticket, std::function<void()>> waiting_;
};

}  // namespace sidecar

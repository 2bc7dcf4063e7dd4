// One sidecar in the simulated World: the product's own policy, with one worker. Like `proxy/`,
// this only passes events in and carries actions out.
#pragma once

#include <deque>

#include "routing/leaders/leader_questions.h"
#include "routing/request/request.h"
#include "routing/request/withheld_answers.h"
#include "tests/unit/policy_world.h"

namespace sidecar::simulated {

// What became of one request at the stores, whatever its client was told.
struct Fate {
  int sends = 0;
  bool may_apply = false;  // It has left the host, and no store has refused it.
};

struct ClientRequest {
  StoreId store = 0;
  const Command* command = nullptr;
  RequestFacts facts;
  std::shared_ptr<Fate> fate;
};

// `action` says whose it is.
using OnAnswer = absl::AnyInvocable<void(const Action& action, const Response& response)>;

// The sidecar's own messages.
struct OwnTraffic {
  BySecond pd_lookups;
  BySecond pd_scans;
  BySecond replica_lookups;
  BySecond follower_reads;
  BySecond hedges;
  std::map<RegionId, StoreId> moves;
  std::map<StoreId, BySecond> probes;  // Pings included.
};

class Sidecar final : StoreChecks, LeaderLookups, Reports {
 public:
  Sidecar(World& world, Mode mode, const Cures& cures);

  void Take(ClientRequest request, OnAnswer on_answer);
  // A client's own lookup. 0 if PD is down.
  StoreId LookUp(RegionId region);
  // The control thread does nothing for so long.
  void StallControl(Duration length) {
    stalled_until_ = std::max(stalled_until_, world_.now() + length);
  }

  const StoreMonitor& stores() const { return stores_; }
  const Treatment& TreatmentAtWorker(StoreId store) const {
    return contexts_[store - 1].treatment();
  }
  bool is_idle() const;
  const OwnTraffic& traffic() const { return traffic_; }
  // By the action, as in the metrics. Those that were only observed are "would hint" and so on.
  const std::map<std::string, int>& recorded() const { return recorded_; }

 private:
  struct Open {
    Request machine;
    ClientRequest request;
    OnAnswer on_answer;  // A shadow has none.
    Response response;
    std::map<StoreId, Response> of_followers;
    Ticket ticket = 0;
    Instant timer = kNever;
    int sends = 0;
  };

  struct Proof {
    WithheldAnswers answers;
    std::map<WithheldAnswers::Id, uint64_t> requests;
  };
  using ProofKey = std::tuple<RegionId, StoreId, StoreId>;  // With the leader, then the follower.

  // The worker.
  void Tell(uint64_t id, absl::FunctionRef<Actions(Open&, Instant)> event);
  void CarryOut(uint64_t id, Open& open, const Action& action);
  void Send(uint64_t id, Open& open, StoreId via);
  void AskFollower(uint64_t id, const Open& open, StoreId follower);
  void PlanRound(const ProofKey& key);
  void EndRound(const ProofKey& key, const WithheldAnswers::Findings& findings);
  void Report(StoreId store, const Evidence& evidence) override;
  void ReportDenial(RegionId region, StoreId store) override {
    leaders_.ReportDenial(region, store);
  }
  void ReportLatency(StoreId store, const LatencySample& sample) override;
  void ReportSlowScore(StoreId /*store*/, uint64_t /*score*/) override {}
  void ReportLeaderLeft() override;
  void Record(const Intervention& intervention) override;

  // The control thread.
  void OnControl(absl::AnyInvocable<void(Instant)> task, Duration delay = {});
  void Call(StoreId store, const Message& message, Duration timeout,
            absl::AnyInvocable<void(ProbeResult, Instant)> on_result);
  void Probe(StoreId store, const ProbeOrder& order) override;
  void Ping(StoreId store, StoreId via) override;
  void PingLink(StoreId store, StoreId via) override;
  void ListEvictions() override;
  void OnStoreChanged(StoreId store, const StoreStatus& previous) override;
  void AskPd(RegionId region) override;
  void ScanPd(RegionId region) override;
  void AskReplica(const Route& route) override;
  void MoveLeader(RegionId region, StoreId from, StoreId to) override;
  void Answer(Ticket ticket, const Whereabouts& whereabouts) override;

  World& world_;
  StoreMonitor stores_;
  LeaderQuestions leaders_;
  Instant stalled_until_;
  Instant control_timer_ = kNever;

  std::atomic<size_t> held_{0};
  WorkerContext worker_{*this, held_};
  std::deque<StoreContext> contexts_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Open> requests_;
  std::map<Ticket, uint64_t> askers_;
  std::map<ProofKey, Proof> proofs_;
  std::map<StoreId, ApplyLag> lags_;

  OwnTraffic traffic_;
  std::map<std::string, int> recorded_;
};

}  // namespace sidecar::simulated

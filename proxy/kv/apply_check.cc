#include "proxy/kv/apply_check.h"

#include "health/probe_request.h"
#include "proto/debug.pb.h"
#include "proxy/kv/store_service.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

// Both are served outside the read pools.
constexpr std::string_view kRegionInfo = "/debugpb.Debug/RegionInfo";
constexpr std::string_view kStoreInfo = "/debugpb.Debug/GetStoreInfo";

// Empty if it is malformed.
template <typename Response>
Response Parsed(std::string_view message) {
  Response response;
  return response.ParseFromString(std::string(message)) ? response : Response();
}

}  // namespace

std::shared_ptr<ApplyCheck> ApplyCheck::For(StoreService& leader, StoreService& follower,
                                            const Route& at_follower) {
  std::weak_ptr<ApplyCheck>& known = leader.apply_checks().by_follower[at_follower.peer.id];
  std::shared_ptr<ApplyCheck> check = known.lock();
  if (!check) known = check = std::make_shared<ApplyCheck>(leader, follower, at_follower);
  return check;
}

ApplyCheck::~ApplyCheck() { leader_.apply_checks().by_follower.erase(at_follower_.peer.id); }

WithheldAnswers::Id ApplyCheck::Await(OnDone on_done) {
  const WithheldAnswers::Id id = answers_.Add(loop().Now());
  waiters_.emplace(id, std::move(on_done));
  plan_.Schedule();
  return id;
}

void ApplyCheck::Cancel(WithheldAnswers::Id id) {
  answers_.Remove(id);
  waiters_.erase(id);
}

void ApplyCheck::Plan() {
  if (!calls_.empty()) return;
  const Instant now = loop().Now();
  Instant next = answers_.next_round();
  if (next <= now) next = leader_.apply_checks().pacer.Admit(at_follower_.peer.id, now);
  next <= now ? StartRound() : timer_.FireAt(next);
}

void ApplyCheck::StartRound() {
  timer_.FireIn(WithheldAnswers::kPatience);
  findings_ = {};
  switched_api_ = false;
  pb::RegionInfoRequest request;
  request.set_region_id(at_follower_.region);

  if (answers_.StartRound()) {
    AskWhomItFollows();
    Ask(follower_, kRegionInfo, request.SerializeAsString(), [this](std::string_view response) {
      // The applied index alone can be behind what reads see: during an ingest, and always on the
      // partitioned engine, which reports what it has flushed.
      const auto info = Parsed<pb::RegionInfoResponse>(response);
      findings_.follower_index =
          std::max(info.raft_local_state().last_index(), info.raft_apply_state().applied_index());
    });
  }

  Ask(leader_, kRegionInfo, request.SerializeAsString(), [this](std::string_view response) {
    findings_.leader_applied =
        Parsed<pb::RegionInfoResponse>(response).raft_apply_state().applied_index();
  });
  leader_connection_ = leader_.side_upstream().connections_dialled();
  if (leader_connection_ == leader_.apply_checks().identified_connection) return;
  Ask(leader_, kStoreInfo, "", [this](std::string_view response) {
    if (Parsed<pb::GetStoreInfoResponse>(response).store_id() != leader_.view().id) {
      leader_.side_upstream().Redial();
    } else if (leader_connection_ == leader_.side_upstream().connections_dialled()) {
      leader_.apply_checks().identified_connection = leader_connection_;
    }
  });
}

// A leader read, which a follower refuses with the name of its leader.
void ApplyCheck::AskWhomItFollows() {
  const bool api_v2 = leader_.apply_checks().api_v2;
  const ProbeRequest read =
      EncodeProbe({.target = {at_follower_}, .timeout = WithheldAnswers::kPatience}, api_v2);
  Ask(follower_, read.path, read.message, [this, api_v2](std::string_view response) {
    const ProbeResult result = ClassifyProbeReply({}, response);
    findings_.follows_leader = result.leader && result.leader->store == leader_.view().id;
    if (result.outcome == ProbeOutcome::kWrongApi && !std::exchange(switched_api_, true)) {
      leader_.apply_checks().api_v2 = !api_v2;
      AskWhomItFollows();
    }
  });
}

void ApplyCheck::Ask(StoreService& store, std::string_view path, std::string_view request,
                     OnResponse on_response) {
  ++unanswered_;
  store.traffic().apply_check_calls.Add();
  calls_.push_back(std::make_unique<SideCall>(
      store.side_upstream(), OwnRequestHeaders(path), request,
      [this, &store, path, on_response = std::move(on_response)](
          const absl::StatusOr<std::string_view>& response) mutable {
        if (response.ok()) {
          on_response(*response);
        } else {
          static ThrottledWarning warning;
          warning.Log(
              fmt::format("a follower's answer is not used, since {} failed at store {}: {}", path,
                          store.view().id, MessageOf(response.status())));
        }
        if (--unanswered_ == 0) EndRound();
      }));
}

void ApplyCheck::EndRound() {
  const std::shared_ptr<ApplyCheck> alive = shared_from_this();
  timer_.Cancel();
  calls_.clear();
  unanswered_ = 0;
  if (leader_connection_ != leader_.apply_checks().identified_connection)
    findings_.leader_applied = 0;
  answers_.EndRound(findings_, leader_.apply_checks().lag, loop().Now());
  while (const auto outcome = answers_.TakeOutcome())
    waiters_.extract(outcome->id).mapped()(outcome->safe);
  plan_.Schedule();
}

Loop& ApplyCheck::loop() const { return leader_.loop(); }

}  // namespace sidecar

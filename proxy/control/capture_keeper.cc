#include "proxy/control/capture_keeper.h"

#include "proxy/etcd/etcd_messages.h"
#include "proxy/pd/pd_messages.h"

namespace sidecar {
namespace {

constexpr int64_t kMaxListedCaptures = 4096;

std::string_view NameOf(Removal how) {
  constexpr std::array<std::string_view, 3> kNames = {"expired", "revoked", "deleted"};
  return kNames.at(static_cast<size_t>(how));
}

// The sidecar has no etcd login, for one. Anything else may be part of an outage.
bool IsForGood(const absl::Status& failure) {
  return absl::IsPermissionDenied(failure) || absl::IsUnauthenticated(failure) ||
         absl::IsInvalidArgument(failure) || absl::IsUnimplemented(failure);
}

pb::etcd::LeaseRequest RequestFor(LeaseId lease) {
  pb::etcd::LeaseRequest request;
  request.set_id(lease);
  return request;
}

}  // namespace

Ticket CaptureKeeper::Hold(Capture capture, std::function<void()> on_released) {
  return With([&](CaptureRegistry& registry, Instant now) -> Ticket {
    if (registry.KnowsPredecessorOf(capture)) RecordHold(registry.enforcing());
    if (!registry.Hold(++last_ticket_, std::move(capture), now)) {
      if (!registry.enforcing()) return 0;
      static ThrottledWarning warning;
      warning.Log(
          fmt::format("a capture registers unchecked: {} are held already", kMaxHeldCaptures));
      return 0;
    }
    waiting_.emplace(last_ticket_, std::move(on_released));
    loop_.Post([this] { Wake(); });
    return last_ticket_;
  });
}

void CaptureKeeper::RecordHold(bool enforced) {
  loop_.TryPost([this, enforced] {
    journal_.Record(
        {{.reason = Reason::kPredecessor, .command = "Put", .enforced = enforced}, loop_.Now()});
    ++metrics_.capture_holds[enforced];
  });
}

void CaptureKeeper::Withdraw(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  registry_.Withdraw(ticket);
  waiting_.erase(ticket);
}

template <typename OnAnswer>
void CaptureKeeper::Call(std::string_view method, const google::protobuf::MessageLite& request,
                         OnAnswer on_answer) {
  pd_.CallEtcd(method, request.SerializeAsString(),
               [this, on_answer](const absl::StatusOr<std::string>& answer) {
                 With([&](CaptureRegistry& /*registry*/, Instant now) { on_answer(answer, now); });
                 Wake();
               });
}

void CaptureKeeper::List(Ticket ticket, std::string_view prefix) {
  pb::etcd::RangeRequest request;
  request.set_key(std::string(prefix));
  request.set_range_end(std::string(prefix));
  ++request.mutable_range_end()->back();
  request.set_limit(kMaxListedCaptures);
  Call(kEtcdRange, request, [this, ticket](const absl::StatusOr<std::string>& answer, Instant now) {
    pb::etcd::RangeResponse response;
    if (const absl::Status status = answer.ok() ? ParseAnswer(*answer, response) : answer.status();
        !status.ok()) {
      if (IsForGood(status))
        spdlog::warn("a capture registers unchecked: etcd says: {}", Printable(MessageOf(status)));
      registry_.OnListingFailed(ticket, IsForGood(status), now);
      return;
    }
    std::vector<Capture> listed;
    for (const auto& entry : response.kvs()) {
      if (auto capture = CaptureOf(entry.key(), entry.value(), entry.lease()))
        listed.push_back(*std::move(capture));
    }
    registry_.OnListed(ticket, listed, response.header().raft_term(), now);
  });
}

void CaptureKeeper::AskLeaseTime(Ticket ticket, LeaseId lease) {
  Call(kLeaseTimeToLive, RequestFor(lease),
       [this, ticket, lease, asked_at = loop_.Now()](const absl::StatusOr<std::string>& answer,
                                                     Instant now) {
         std::optional<LeaseTime> time;
         if (pb::etcd::LeaseResponse response;
             answer.ok() && ParseAnswer(*answer, response).ok() && TtlOf(response) < kEndlessTtl) {
           time = {response.header().raft_term(), TtlOf(response), asked_at};
         }
         registry_.OnLeaseTime(ticket, lease, time, now);
       });
}

void CaptureKeeper::Remove(Ticket ticket, const Capture& ghost, Removal how) {
  const auto on_answer = [this, ticket, key = ghost.key, how](
                             const absl::StatusOr<std::string>& answer, Instant now) {
    std::optional<Removal> done;
    if (answer.ok()) done = how;
    if (absl::IsNotFound(answer.status())) done = Removal::kExpired;
    registry_.OnRemoved(ticket, key, done, now);
  };
  if (how == Removal::kRevoked) {
    Call(kLeaseRevoke, RequestFor(ghost.lease), on_answer);
    return;
  }
  pb::etcd::RangeRequest request;
  request.set_key(ghost.key);
  Call(kEtcdDelete, request, on_answer);
}

void CaptureKeeper::Release(Ticket ticket) { waiting_.extract(ticket).mapped()(); }

void CaptureKeeper::GhostIsGone(const Capture& ghost, Removal how) {
  ++metrics_.ghosts[NameOf(how)];
  spdlog::info("capture {} ({}) {} before its successor registers",
               Printable(ghost.key.substr(ghost.key.rfind('/') + 1)), Printable(ghost.address),
               NameOf(how));
}

void CaptureKeeper::Wake() {
  timer_.FireAt(With([](CaptureRegistry& registry, Instant now) {
    registry.Wake(now);
    return registry.next_wake();
  }));
}

}  // namespace sidecar

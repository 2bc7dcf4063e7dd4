#include "routing/pd/pd_locator.h"

#include <algorithm>
#include <utility>

namespace sidecar {
namespace {

constexpr Duration kSettledPause = 2s;
constexpr Duration kUnsettledPause = 250ms;

// A leader that is merely slow keeps its calls while the others still name it.
constexpr int kStrikesToLeave = 3;

}  // namespace

PdLocator::PdLocator(std::vector<Address> seeds, uint64_t seed)
    : seeds_(std::move(seeds)), jitter_(seed) {}

std::optional<Address> PdLocator::Wake(Instant now) {
  if (now < next_wake()) return std::nullopt;
  if (asked_.empty()) {
    rounds_.Take(now);
    next_round_ = kNever;
  }
  const Address member =
      std::exchange(next_, std::nullopt).value_or(route_.known() ? route_.address : seeds_.front());
  asking_ = true;
  asked_.push_back(member);
  return member;
}

Instant PdLocator::next_wake() const {
  if (asking_) return kNever;
  return next_ ? kLongAgo : std::max({next_round_, resting_until_, rounds_.next_token()});
}

void PdLocator::OnAnswer(const MembersAnswer& answer, Instant now) {
  asking_ = false;
  all_failed_ = false;
  round_reached_etcd_ |= !answer.isolated;
  const Address member = asked_.back();
  if (member == route_.address) strikes_ = 0;
  if (!answer.members.empty()) {
    members_ = answer.members;
    remembered_.clear();
  }
  named_leader_ = answer.leader_url;

  if (answer.isolated && !follower_) {
    isolated_.push_back(member);
    if (!AskAnother()) SettleForFollower(now);
    return;
  }
  // Watches would hear nothing more where they are.
  if (!answer.isolated && std::ranges::count(isolated_, route_.address) > 0)
    strikes_ = kStrikesToLeave;

  if (answer.leader == member) {
    MoveTo(member, "");
    EndRound(kSettledPause, now);
    at_leader_ = true;
    return;
  }
  if (!answer.isolated) follower_ = member;
  const bool second_chance = answer.leader == route_.address && std::exchange(may_redial_, false);
  if (answer.leader && (!WasAsked(*answer.leader) || second_chance)) {
    next_ = answer.leader;
  } else {
    SettleForFollower(now);
  }
}

void PdLocator::OnFailure(Failure failure, Instant now) {
  asking_ = false;
  if (asked_.back() == route_.address) {
    strikes_ =
        failure == Failure::kMayPass ? std::min(strikes_ + 1, kStrikesToLeave) : kStrikesToLeave;
    may_redial_ = failure == Failure::kUnreachable && asked_.size() == 1;
    // A client that reached another cluster's PD would be told so, and would end its process.
    if (failure == Failure::kOtherCluster) MoveTo({}, "");
  }
  if (!follower_ && AskAnother()) return;
  if (follower_ || !isolated_.empty()) {
    SettleForFollower(now);
    return;
  }
  all_failed_ = true;
  route_.forward_to.clear();
  EndRound(kUnsettledPause, now);
}

void PdLocator::OnOverheard(const MembersAnswer& answer, Instant now) {
  if (!answer.isolated) resting_until_ = kLongAgo;
  if (!answer.leader || answer.leader_url == overheard_leader_) return;
  overheard_leader_ = answer.leader_url;
  if (answer.leader_url == named_leader_) return;
  rounds_.Refund(1);  // News is worth a round, and comes once per election.
  Hurry(now);
}

void PdLocator::Hurry(Instant now) { next_round_ = std::min(next_round_, now); }

bool PdLocator::WasAsked(const Address& member) const {
  return std::ranges::find(asked_, member) != asked_.end();
}

bool PdLocator::CurrentMemberIsLost() const {
  return !route_.known() || strikes_ >= kStrikesToLeave;
}

bool PdLocator::AskAnother() {
  for (const std::vector<Address>* candidates : {&members_, &seeds_, &remembered_}) {
    const auto fresh =
        std::ranges::find_if(*candidates, [&](const Address& member) { return !WasAsked(member); });
    if (fresh == candidates->end()) continue;
    next_ = *fresh;
    return true;
  }
  return false;
}

void PdLocator::MoveTo(const Address& member, std::string forward_to) {
  if (member != route_.address && std::exchange(strikes_, 0) > 0) ++route_.members_abandoned;
  route_.address = member;
  route_.forward_to = std::move(forward_to);
}

// There is no leader, or none that this host reaches. A follower still serves etcd and the member
// list, and can forward the rest.
void PdLocator::SettleForFollower(Instant now) {
  if (!follower_ && !isolated_.empty()) {
    follower_ = isolated_.front();
    if (isolated_.size() > 1) resting_until_ = now + static_cast<int>(isolated_.size()) * 1s;
  }
  if (follower_ && (CurrentMemberIsLost() || follower_ == route_.address)) {
    MoveTo(*follower_, named_leader_);
  }
  EndRound(kUnsettledPause, now);
}

void PdLocator::EndRound(Duration pause, Instant now) {
  at_leader_ = false;
  etcd_reachable_ = std::exchange(round_reached_etcd_, false);
  asked_.clear();
  follower_.reset();
  isolated_.clear();
  may_redial_ = false;
  Hurry(now + jitter_.Around(pause));
}

}  // namespace sidecar

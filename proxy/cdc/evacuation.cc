#include "proxy/cdc/evacuation.h"

#include "proxy/kv/kv_adapter.h"

namespace sidecar {
namespace {

// Leaders are sought well ahead of the moves, so that a slow election holds up no other region.
constexpr size_t kMostInHand = 1024;
constexpr Duration kFreshLeader = 5s;

// For a region that has no leader in sight, or that the client keeps bringing back.
constexpr Duration kRest = 500ms;

}  // namespace

Evacuation::Evacuation(Feed& feed, StoreService& store, FeedStyle style)
    : feed_(feed), store_(store), style_(style) {}

Evacuation::~Evacuation() {
  for (const auto& [id, asked] : asked_) store_.adapter().Withdraw(asked.ticket);
  board().DropMoves(feed_id());
}

void Evacuation::Add(const SubscriptionKey& key, bool pause) {
  if (pause) {
    if (resting_.empty()) rest_ends_ = Now() + kRest;
    resting_.push_back(key);
  } else {
    unasked_.push_back(key);
  }
  pump_.Schedule();
}

void Evacuation::Sweep() {
  board().GiveUpOverdue();
  if (Now() >= rest_ends_) {
    unasked_.insert(unasked_.end(), resting_.begin(), resting_.end());
    resting_.clear();
  }
  pump_.Schedule();
}

void Evacuation::OnVerdict(uint64_t id, const Verdict& verdict) {
  const SubscriptionKey key = asked_.extract(id).mapped().key;
  pump_.Schedule();
  if (verdict.action == Action::kHint) {
    found_.push_back({key, verdict.peer, Now()});
  } else if (verdict.action == Action::kRegionNotFound) {
    found_.push_back({key, std::nullopt, Now()});
  } else if (store_.view().state == StoreState::kDown) {
    Add(key, true);
  } else if (feed_.IsStranded(key)) {
    feed_.Stay(key);
  }
}

void Evacuation::Pump() {
  MoveFound();
  while (!unasked_.empty() && in_hand() < kMostInHand) {
    const SubscriptionKey key = unasked_.front();
    unasked_.pop_front();
    if (!feed_.IsStranded(key)) continue;
    const Question question{store_.view().id, key.region, &kSubscription, Stage::kBounced};
    ++last_id_;
    asked_[last_id_] = {key, store_.adapter().Ask(*this, last_id_, question)};
  }
}

void Evacuation::MoveFound() {
  for (; !found_.empty(); found_.pop_front()) {
    const Found& found = found_.front();
    if (!feed_.IsStranded(found.key)) continue;
    if (!IsFresh(found)) {
      unasked_.push_front(found.key);
      continue;
    }
    // A rerouted client paces its own registrations.
    const Departure departure{found.key.region, store_.view().id, found.leader};
    if (!style_.rerouted && !board().BeginMove(feed_id(), style_, departure, on_room_)) return;
    feed_.Move(found.key, found.leader);
  }
}

bool Evacuation::IsFresh(const Found& found) const {
  if (Now() > found.at + kFreshLeader) return false;
  if (!found.leader) return true;
  const StoreService* leader = store_.adapter().FindStore(found.leader->store);
  return leader != nullptr && leader->view().state != StoreState::kDown;
}

FeedBoard& Evacuation::board() const { return store_.adapter().control().feeds(); }

}  // namespace sidecar

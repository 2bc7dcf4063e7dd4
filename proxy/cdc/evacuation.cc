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

Evacuation::Evacuation(Owner& owner, StoreService& store, SharedFeeds& feeds, FeedStyle style)
    : owner_(owner), store_(store), feeds_(feeds), style_(style) {}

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
  feeds_.GiveUpOverdue();
  if (Now() >= rest_ends_) {
    unasked_.insert(unasked_.end(), resting_.begin(), resting_.end());
    resting_.clear();
  }
  pump_.Schedule();
}

void Evacuation::OnAnswer(const SubscriptionKey& key, const Whereabouts& whereabouts) {
  pump_.Schedule();
  if (!owner_.IsStranded(key)) return;
  switch (NextStepOf(store_.treatment(), whereabouts)) {
    case Stranded::kMove:
      return found_.push_back({key, whereabouts.leader, Now()});
    case Stranded::kWait:
      return Ask(key, whereabouts);
    case Stranded::kRest:
      return Add(key, true);
    case Stranded::kStay:
      return owner_.Stay(key);
  }
}

void Evacuation::Ask(const SubscriptionKey& key, std::optional<Whereabouts> known) {
  const uint64_t id = ++last_id_;
  asked_[id] = store_.adapter().Ask({store_.view().id, key.region, std::move(known)},
                                    [this, id, key](const Whereabouts& whereabouts) {
                                      asked_.erase(id);
                                      OnAnswer(key, whereabouts);
                                    });
}

void Evacuation::Pump() {
  MoveFound();
  while (!unasked_.empty() && in_hand() < kMostInHand) {
    const SubscriptionKey key = unasked_.front();
    unasked_.pop_front();
    if (owner_.IsStranded(key)) Ask(key, std::nullopt);
  }
}

void Evacuation::MoveFound() {
  for (; !found_.empty(); found_.pop_front()) {
    const Found& found = found_.front();
    if (!owner_.IsStranded(found.key)) continue;
    if (!IsFresh(found)) {
      unasked_.push_front(found.key);
      continue;
    }
    // A rerouted client paces its own registrations.
    const Departure departure{found.key.region, store_.view().id, found.leader};
    if (!style_.rerouted && !feeds_.BeginMove(feed_id(), style_, departure, on_room_)) return;
    owner_.Move(found.key, found.leader);
  }
}

bool Evacuation::IsFresh(const Found& found) const {
  if (Now() > found.at + kFreshLeader) return false;
  if (!found.leader) return true;
  const StoreService* leader = store_.adapter().FindStore(found.leader->store);
  return leader != nullptr && !leader->treatment().unreachable;
}

}  // namespace sidecar

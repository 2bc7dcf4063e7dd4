#include "tests/unit/policy_world.h"

#include <algorithm>

namespace sidecar::simulated {
namespace {

using enum Condition;

constexpr Duration kHop = 250us;
constexpr Duration kKeepaliveLimit = 13s;
constexpr Duration kFullQueue = 1s;

constexpr auto kLater = [](const auto& one, const auto& other) {
  return one.at != other.at ? one.at > other.at : one.number > other.number;
};

bool Has(const std::array<StoreId, 3>& voters, StoreId store) {
  return std::ranges::find(voters, store) != voters.end();
}

bool NeedsReadPool(const Message& message) {
  return message.kind == Message::Kind::kRead || message.kind == Message::Kind::kReplicaRead;
}

}  // namespace

World::World(uint64_t seed, const Layout& layout)
    : layout_(layout), random_(seed), stores_(layout.stores + 1), regions_(layout.regions) {
  for (size_t i = 0; i < regions_.size(); ++i) {
    View view{1, i % layout.stores + 1};
    size_t turn = i / layout.stores;
    for (StoreId& voter : view.voters) {
      StoreId chosen = view.leader;
      if (layout.balanced && Has(view.voters, chosen))
        chosen = (view.leader + turn++ % (layout.stores - 1)) % layout.stores + 1;
      while (Has(view.voters, chosen)) chosen = Random(layout.stores) + 1;
      voter = chosen;
    }
    regions_[i] = {view, view, std::vector<Replica>(layout.stores + 1, {view})};
  }
}

void World::SetCondition(StoreId store, Condition condition) {
  stores_.at(store).condition = condition;
  ++changes_;
  for (const Open& open : std::exchange(stores_[store].stuck, {})) {
    if (condition == kRefusing) {
      Break(open, Response::Kind::kBroken, kHop);
    } else if (open->on_response) {
      Arrive(open);
    }
  }
}

void World::SetPd(bool up, Duration lag) {
  pd_up_ = up;
  pd_lag_ = lag;
}

void World::MoveLeader(RegionId id, StoreId only_to) {
  Region& region = regions_.at(id - 1);
  View& truth = region.truth;
  const uint64_t first = Random(truth.voters.size());
  for (size_t i = 0; i < truth.voters.size(); ++i) {
    const StoreId store = truth.voters.at((first + i) % truth.voters.size());
    if (store == truth.leader || !Runs(store) || (only_to != 0 && store != only_to)) continue;
    region.at_store.at(truth.leader).view.leader = 0;  // It steps down at once.
    truth.leader = store;
    region.at_store.at(store).applied = region.committed;
    Announce(id);
    return;
  }
}

void World::MoveLeadersOff(StoreId store) {
  for (RegionId region = 1; region <= regions_.size(); ++region) {
    if (regions_[region - 1].truth.leader == store) MoveLeader(region);
  }
}

void World::MoveReplica(RegionId id) {
  Region& region = regions_.at(id - 1);
  StoreId& voter = region.truth.voters.at(Random(region.truth.voters.size()));
  const StoreId newcomer = Random(layout_.stores) + 1;
  if (voter == region.truth.leader || Has(region.truth.voters, newcomer)) return;
  voter = newcomer;
  Announce(id);
}

void World::Announce(RegionId id) {
  Region& region = regions_.at(id - 1);
  ++region.truth.term;
  ++changes_;
  region.at_store.at(region.truth.leader).view = region.truth;
  const auto tell = [&](View& listener, Duration delay) {
    After(delay, [this, &listener, news = region.truth] {
      if (news.term > listener.term) listener = news;
      ++changes_;
    });
  };
  for (Replica& replica : region.at_store)
    tell(replica.view, RandomUpTo(Random(8) == 0 ? 2s : 20ms));
  tell(region.at_pd, pd_lag_);
}

void World::Send(StoreId store, const Message& message, OnResponse on_response) {
  auto open = std::make_shared<Exchange>(Exchange{store, message, std::move(on_response)});
  if (message.via != 0) ++stores_.at(message.via).messages[second()];
  ++stores_.at(store).messages[second()];
  After(TravelTime(*open), [this, open] { Arrive(open); });
}

void World::Arrive(const Open& open) {
  const Message& message = open->message;
  Store& store = stores_[open->store];
  const StoreId first_hop = message.via == 0 ? open->store : message.via;
  if (stores_[first_hop].condition == kRefusing) {
    Break(open, Response::Kind::kRefused, kHop);
  } else if (store.condition == kRefusing) {
    Break(open, Response::Kind::kBroken, kHop);
  } else if (IsOutOfReach(*open)) {
    store.stuck.push_back(open);
    Break(open, Response::Kind::kBroken, kKeepaliveLimit);
  } else if (NeedsReadPool(message) && store.condition == kHung) {
    store.stuck.push_back(open);
  } else if (NeedsReadPool(message) &&
             (store.condition == kHalfDead || store.busy_until > now_ + kFullQueue)) {
    Respond(open, {.reply = {ReplyKind::kBusyNoWait}});
  } else {
    const Duration work = layout_.work_per_message;
    store.busy_until =
        std::max(store.busy_until, now_) + (store.condition == kStarved ? work * 3 / 2 : work);
    // TiKV answers these on threads of their own.
    const bool queues =
        message.kind != Message::Kind::kPing && message.kind != Message::Kind::kRegionInfo;
    const bool dawdles = store.condition == kSlowReads && NeedsReadPool(message) && Random(10) < 3;
    After((queues ? store.busy_until - now_ : 0s) + (store.condition == kSlow ? 400ms : 0ms) +
              (dawdles ? 300ms : 0ms),
          [this, open] { Serve(open); });
  }
}

void World::Serve(const Open& open) {
  using enum Message::Kind;
  const auto& [kind, id, via] = open->message;
  if (id == 0 || !Has(regions_.at(id - 1).at_store[open->store].view.voters, open->store)) {
    Respond(open, {.reply = {ReplyKind::kNoSuchRegion}});
    return;
  }
  Region& region = regions_[id - 1];
  Replica& replica = region.at_store[open->store];
  if (kind == kRegionInfo) {
    Respond(open, {.applied = replica.applied + 1, .log_end = region.committed + 1});
  } else if (region.truth.leader == open->store) {
    replica.named_leader_at = now_;
    kind == kWrite ? Write(open) : Respond(open, {.applied = replica.applied});
  } else if (kind != kReplicaRead) {
    Reply reply{ReplyKind::kNotLeader};
    if (const StoreId named = replica.view.leader; named != 0 && named != open->store) {
      reply.leader = PeerOf(id, named);
      region.at_store[named].named_leader_at = now_;
    }
    Respond(open, {.reply = reply});
  } else if (Runs(region.truth.leader)) {
    // It asks the leader how far to apply, and waits until it has.
    replica.view = region.truth;
    After(2 * kHop + ApplyDelay(open->store), [this, open, &replica, index = region.committed] {
      replica.applied = std::max(replica.applied, index);
      Respond(open, {.applied = replica.applied});
    });
  } else {
    After(500ms, [this, open] { Serve(open); });
  }
}

void World::Write(const Open& open) {
  Region& region = regions_[open->message.region - 1];
  const uint64_t index = ++region.committed;
  for (const StoreId voter : region.truth.voters) {
    After(2 * kHop + ApplyDelay(voter), [this, open, index, voter, &region] {
      uint64_t& applied = region.at_store[voter].applied;
      applied = std::max(applied, index);
      if (voter == open->store) Respond(open, {.applied = index});
    });
  }
}

void World::Respond(const Open& open, const Response& response) {
  if (stores_[open->store].condition == kRefusing || IsOutOfReach(*open)) {
    Break(open, Response::Kind::kBroken, IsOutOfReach(*open) ? kKeepaliveLimit : kHop);
    return;
  }
  After(TravelTime(*open), [open, response] {
    if (open->on_response) std::exchange(open->on_response, nullptr)(response);
  });
}

void World::Break(const Open& open, Response::Kind how, Duration delay) {
  After(delay, [open, how] {
    if (open->on_response) std::exchange(open->on_response, nullptr)({how});
  });
}

bool World::IsOutOfReach(const Exchange& exchange) const {
  const StoreId via = exchange.message.via;
  const Condition first_hop = stores_[via == 0 ? exchange.store : via].condition;
  return first_hop == kCutOff || first_hop == kSilent ||
         stores_[exchange.store].condition == kSilent;
}

std::vector<RegionReport> World::AskPd(RegionId first, size_t limit) {
  ++messages_at_pd_[second()];
  std::vector<RegionReport> page;
  for (RegionId id = first; pd_up_ && id <= regions_.size() && page.size() < limit; ++id) {
    Region& region = regions_[id - 1];
    region.at_store[region.at_pd.leader].named_leader_at = now_;
    page.push_back({.id = id, .leader = PeerOf(id, region.at_pd.leader)});
    for (const StoreId store : region.at_pd.voters)
      page.back().replicas.voters.push_back(PeerOf(id, store));
  }
  return page;
}

bool World::WasNamedLeader(RegionId region, StoreId store, Duration period) const {
  return regions_.at(region - 1).at_store.at(store).named_leader_at + period >= now_;
}

void World::After(Duration delay, absl::AnyInvocable<void()> event) {
  events_.push_back({now_ + std::max(delay, Duration()), ++last_event_, std::move(event)});
  std::ranges::push_heap(events_, kLater);
}

void World::RunFor(Duration duration) {
  const Instant end = now_ + duration;
  for (int at_this_instant = 0; violation_.empty() && !events_.empty() && events_[0].at <= end;) {
    std::ranges::pop_heap(events_, kLater);
    Event event = std::move(events_.back());
    events_.pop_back();
    at_this_instant = event.at == now_ ? at_this_instant + 1 : 0;
    // A fleet's first lookups all come at once.
    Require(at_this_instant < 5'000'000, "time passes");
    now_ = event.at;
    event.run();
  }
  now_ = end;
}

void World::Require(bool holds, std::string_view invariant) {
  if (holds || !violation_.empty()) return;
  violation_ = "at " + std::to_string(now_.time_since_epoch() / 1ms) +
               " ms, not true: " + std::string(invariant);
}

bool World::Runs(StoreId store) const {
  return stores_[store].condition != kRefusing && stores_[store].condition != kSilent;
}

Duration World::TravelTime(const Exchange& exchange) const {
  const StoreId via = exchange.message.via;
  const bool slow = stores_[via == 0 ? exchange.store : via].condition == kSlowLink;
  return (via == 0 ? kHop : 2 * kHop) + (slow ? 150ms : 0ms);
}

Duration World::ApplyDelay(StoreId store) const {
  const Condition condition = stores_[store].condition;
  return condition == kAppliesLate || condition == kHalfDead ? 200ms : 0ms;
}

}  // namespace sidecar::simulated

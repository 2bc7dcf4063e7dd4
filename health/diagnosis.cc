#include "health/diagnosis.h"

namespace sidecar {
namespace {

constexpr std::string_view kCutOff = "other stores reach it, but this host does not";

}  // namespace

std::pair<Slowness, std::string_view> Diagnosis::WhatIsSlow() const {
  const auto& [reads, writes] = latency;
  if (link.cut()) return {Slowness::kLink, kCutOff};
  if (link.bad()) return {Slowness::kLink, "this host's link to it is slow or loses packets"};
  // Until the link has been checked, that may be the cause.
  if (reads.slow && link.checked())
    return {Slowness::kReads, "its point reads are late, and its link is good"};
  if (writes.slow && link.checked())
    return {Slowness::kWrites, "its writes are late, and its link is good"};
  if (scored_slow) return {Slowness::kWrites, "TiKV's own slow score for its disk is high"};
  return {Slowness::kNone, ""};
}

StoreStatus Diagnosis::Status(const Circumstances& all) const {
  StoreStatus status{health.state(), health.reason(), since, pin, health.state()};
  const auto [slowness, why] = WhatIsSlow();
  if (status.state == StoreState::kHealthy && slowness != Slowness::kNone) {
    status = {StoreState::kSlow, why, since, pin, StoreState::kSlow, slowness};
  } else if (status.state == StoreState::kDown && link.cut()) {
    status.reason = kCutOff;
  }
  if (pin.as == Pin::As::kTrusted) {
    status = {StoreState::kHealthy, "an operator has pinned it as trusted", since, pin,
              status.judged};
  } else if (pin.as == Pin::As::kAvoided && !IsIll(status.state)) {
    status = {StoreState::kHalfDead, "an operator has pinned it as avoided", since, pin,
              status.judged};
  }
  if (all.mode == Mode::kPassthrough) status.reason = "passthrough mode judges no store";
  status.via = Via(all.cures);
  status.evicted = evicted;
  return status;
}

Treatment Diagnosis::Prescribe(const Circumstances& all) const {
  using enum StoreState;
  using enum Treatment::GoodNews;
  const StoreState state = Status(all).state;
  const auto& [reads, writes] = latency;
  const bool trusted = pin.as == Pin::As::kTrusted;
  const StoreId via = Via(all.cures);
  // A follower's answer is proved at both stores, by a call that no neighbour passes on.
  const bool in_touch = trusted || !link.bad();
  const bool hedged = all.cures.hedging && !all.overloaded && !trusted && in_touch &&
                      !health.silent() && state != kDown;
  const bool sound = state == kHealthy || state == kSlow;
  return {.since = since,
          .inspected = Inspects(all.mode),
          .enforced = Enforces(all.mode),
          .doubted = !IsServing(state),
          .abandoned = IsIll(state),
          .reads_at_followers =
              (state == kHalfDead && via == 0) || (hedged && reads.slow && link.checked()),
          .unreachable = state == kDown,
          .cut_off = link.cut() && (state == kDown || via != 0),
          .silent = health.silent(),
          .hedged = hedged,
          .guards_latest = sound_follower,
          .serves_as_follower = IsServing(state) && sound_follower && in_touch,
          .has_room = sound && !reads.late && !writes.slow && !scored_slow && !evicted &&
                      busy_until == kNever,
          .evicted = evicted || scored_slow,
          .via = via,
          .late_after = {reads.late_after, writes.late_after},
          .wanted_news = sound ? kNone : (state == kSuspect ? kAny : kRecent),
          .trials = trials};
}

StoreId Diagnosis::Via(const Cures& cures) const {
  return cures.detours && !link.distrusted() && pin.as != Pin::As::kTrusted ? link.neighbour() : 0;
}

LinkWatch::Doubt Diagnosis::LinkDoubt() const {
  using enum LinkWatch::Doubt;
  if (health.out_of_reach()) return kOutOfReach;
  if (!latency[0].slow && !latency[1].slow) return kNone;
  return loses_packets ? kLossy : kSlow;
}

}  // namespace sidecar

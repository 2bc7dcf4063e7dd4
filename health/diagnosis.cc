#include "health/diagnosis.h"

namespace sidecar {
namespace {

constexpr std::string_view kCutOff = "other stores reach it, but this host does not";
constexpr Duration kTimeToCatchUp = 30s;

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

std::optional<Cause> Diagnosis::CauseOfIllness() const {
  if (judged.state == StoreState::kHalfDead) return Cause::kHalfDead;
  if (judged.state != StoreState::kSlow && judged.state != StoreState::kDown) return std::nullopt;
  if (link.cut()) return Cause::kCutLink;
  if (judged.state == StoreState::kDown) return Cause::kDown;
  if (link.bad()) return Cause::kBadLink;
  return WhatIsSlow().first == Slowness::kReads ? Cause::kSlowReads : Cause::kSlowWrites;
}

void Diagnosis::Conclude(Instant now) {
  using enum StoreState;
  if (now >= pin.until) pin = {};
  for (Memory* memory : {&catching_up, &scored_slow, &was_busy}) memory->Fade(now);
  const bool slow = health.state() == kHealthy && WhatIsSlow().first != Slowness::kNone;
  if (judged.state == kDown && health.state() != kDown) catching_up = {now + kTimeToCatchUp};
  if (health.state() == kHealthy) catching_up = {};
  judged.Enter(slow ? kSlow : health.state(), now);
  const bool avoided = pin.as == Pin::As::kAvoided && !IsIll(judged.state);
  treated_as.Enter(pin.as == Pin::As::kTrusted ? kHealthy : (avoided ? kHalfDead : judged.state),
                   now);
}

Instant Diagnosis::next_wake() const {
  return std::min({health.next_wake(), link.next_wake(), pin.until, catching_up.until,
                   scored_slow.until, was_busy.until});
}

StoreStatus Diagnosis::Status(const Circumstances& all) const {
  using enum StoreState;
  StoreStatus status{judged.state, health.reason(), judged.since, pin, judged.state};
  if (judged.state == kSlow) std::tie(status.slowness, status.reason) = WhatIsSlow();
  if (judged.state == kDown && link.cut()) status.reason = kCutOff;
  if (judged.state == kHealthy && !heard_from) {
    status.state = status.judged = kNotJudged;
    status.reason =
        Inspects(all.mode) ? "nothing has come from it yet" : "passthrough mode judges no store";
  }
  if (const std::optional<Cause> cause = CauseOfIllness()) status.ailment = {*cause, status.reason};
  status.in_doubt = judged.state == kSuspect || judged.state == kProbation;
  if (pin.as == Pin::As::kAvoided && !IsIll(judged.state)) {
    status.state = kHalfDead;
    status.reason = "an operator has pinned it as avoided";
    status.since = treated_as.since;
    if (!status.ailment) status.ailment = {Cause::kPinned, status.reason};
  }
  status.via = Via(all.cures);
  status.evicted = evicted;
  return status;
}

Treatment Diagnosis::Prescribe(const Circumstances& all) const {
  using enum StoreState;
  using enum Treatment::GoodNews;
  const StoreState state = treated_as.state;
  const auto& [reads, writes] = latency;
  const bool trusted = pin.as == Pin::As::kTrusted;
  const StoreId via = Via(all.cures);
  // A follower's answer is proved at both stores, by a call that no neighbour passes on.
  const bool in_touch = trusted || !link.bad();
  const bool hedged = all.cures.hedging && !all.overloaded && !trusted && in_touch &&
                      !health.silent() && state != kDown && !catching_up;
  const bool sound = state == kHealthy || state == kSlow;
  return {.since = treated_as.since,
          .inspected = Inspects(all.mode),
          .enforced = Enforces(all.mode),
          .doubted = !IsServing(state),
          .abandoned = IsIll(state),
          .reads_at_followers =
              (state == kHalfDead && via == 0 && (!catching_up || pin.as == Pin::As::kAvoided)) ||
              (hedged && reads.slow && link.checked()),
          .unreachable = state == kDown,
          .cut_off = link.cut() && (state == kDown || via != 0),
          .silent = health.silent(),
          .hedged = hedged,
          .folded = all.cures.folding && Enforces(all.mode) && IsServing(state) && via == 0,
          .guards_latest = sound_follower,
          .serves_as_follower = IsServing(state) && sound_follower && in_touch,
          .has_room = sound && !reads.late && !writes.slow && !scored_slow && !evicted && !was_busy,
          .evicted = evicted || static_cast<bool>(scored_slow),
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

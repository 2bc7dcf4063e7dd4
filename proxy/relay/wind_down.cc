#include "proxy/relay/wind_down.h"

#include <algorithm>

namespace sidecar {
namespace {

// Some clients open a Tso stream for each timestamp, and that one ends by itself.
constexpr Duration kFirstPause = 100ms;
constexpr Duration kLongestPause = 2s;
constexpr Duration kPauseAfterPatience = 10s;

constexpr Duration kGateTime = 100ms;
constexpr Duration kUrgentGateTime = 500ms;

}  // namespace

WindDown::WindDown(Loop& loop, Subject& subject, Duration patience)
    : loop_(loop),
      subject_(subject),
      urgent_at_(loop.Now() + patience / 2),
      patience_ends_(loop.Now() + patience),
      pause_(kFirstPause) {
  timer_.FireIn(pause_);
}

void WindDown::OpenGate() {
  if (!std::exchange(gate_closed_, false)) return;
  pause_ = patient() ? std::min(2 * pause_, kLongestPause) : kPauseAfterPatience;
  timer_.FireAt(std::min(loop_.Now() + pause_, urgent() ? kNever : urgent_at_));
  claim_.Resize(0);
  subject_.OnGateOpened(std::exchange(withheld_, {}));
}

void WindDown::OnAnswer() {
  if ((gate_closed_ || urgent()) && subject_.IsQuiet(urgent())) subject_.EndQuietly();
}

void WindDown::OnTimer() {
  if (subject_.IsQuiet(urgent())) {
    subject_.EndQuietly();
  } else if (gate_closed_) {
    OpenGate();
  } else {
    gate_closed_ = true;
    timer_.FireIn(urgent() && patient() ? kUrgentGateTime : kGateTime);
  }
}

}  // namespace sidecar

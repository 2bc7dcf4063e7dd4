// Ends a stream that would never end by itself, at a moment when every request that was forwarded
// has had its answer. The client then repeats only requests that no server has seen.
//
// A busy stream has no such moment, so new requests are kept behind a gate while the answers come
// in. If one is slow the gate opens again, and the next try waits longer.
#pragma once

#include <string>
#include <string_view>

#include "proxy/transport/block.h"
#include "proxy/transport/loop.h"

namespace sidecar {

class WindDown {
 public:
  class Subject {
   public:
    virtual ~Subject() = default;
    // Once it is `urgent`, answers that can safely be asked for again do not count.
    virtual bool IsQuiet(bool urgent) const = 0;
    virtual void EndQuietly() = 0;
    // `withheld` is what the client sent while the gate was closed.
    virtual void OnGateOpened(std::string_view withheld) = 0;
  };

  // It becomes urgent after half of `patience`. After all of it the gate closes only seldom.
  WindDown(Loop& loop, Subject& subject, Duration patience);

  bool gate_closed() const { return gate_closed_; }
  // The caller bounds it, by granting the client no more window meanwhile.
  void Withhold(std::string_view data) {
    withheld_.append(data);
    claim_.Resize(withheld_.capacity());
  }
  void OpenGate();
  void OnAnswer();

 private:
  bool patient() const { return loop_.Now() < patience_ends_; }
  void OnTimer();
  bool urgent() const { return loop_.Now() >= urgent_at_; }

  Loop& loop_;
  Subject& subject_;
  Instant urgent_at_;
  Instant patience_ends_;
  Duration pause_;
  bool gate_closed_ = false;
  std::string withheld_;
  BufferClaim claim_;
  Timer timer_{loop_, [this] { OnTimer(); }};
};

}  // namespace sidecar

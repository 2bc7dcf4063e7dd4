// Times one call's requests to PD, which are answered in order.
#pragma once

#include <vector>

#include "proxy/link/traffic.h"

namespace sidecar {

class AwaitedAnswers {
 public:
  explicit AwaitedAnswers(PdTraffic::OfKind& tallies) : tallies_(tallies) {}

  void OnAsked(size_t count, Instant now);
  void OnAnswered(size_t count, Instant now);
  void OnFailed(Instant now);
  // Requests that were given up early are not counted as abandoned.
  void OnClientLeft(Instant deadline, Instant now);
  void CountOpen(Instant now) const;

 private:
  struct Asked {
    Instant at;
    size_t count = 0;
  };

  void Lose(const Asked& asked, Outcome outcome, Instant now);

  PdTraffic::OfKind& tallies_;
  std::vector<Asked> asked_;
};

}  // namespace sidecar

#pragma once

#include "routing/question.h"

namespace sidecar {

// Whatever on a worker puts questions to the router.
class Asker {
 public:
  virtual ~Asker() = default;

  // `id` is the asker's own name for the question.
  virtual void OnVerdict(uint64_t id, const Verdict& verdict) = 0;
};

// Whatever on a worker has to look at the time, or at its store's state, now and then.
class Swept {
 public:
  virtual ~Swept() = default;

  // False if it needs no further sweep until it asks for one.
  virtual bool Sweep() = 0;
};

}  // namespace sidecar

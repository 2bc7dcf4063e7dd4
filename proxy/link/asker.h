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

}  // namespace sidecar

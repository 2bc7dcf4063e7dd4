// What an operator asks for on the command line, other than to run.
#pragma once

#include <absl/status/status.h>

#include <string>

#include "health/pin.h"
#include "proxy/options.h"

namespace sidecar {

struct OperatorCommand {
  enum class Name : uint8_t { kRun, kCheck, kDoctor, kStatus, kExplain, kPin, kMode, kRelease };

  Name name = Name::kRun;
  bool json = false;
  StoreId store = 0;
  RegionId region = 0;
  uint64_t limit = 20;
  Pin::As pin = Pin::As::kNone;
  std::string pin_length;
  Mode mode = Mode::kEnforce;
  bool undo = false;
  Duration patience = 2min;
};

// status, explain, pin, unpin and mode: asks the running sidecar, and prints its answer.
absl::Status AskSidecar(const OperatorCommand& command, const Options& options);

// The error says that clients remain, or why it could not begin.
absl::Status ReleaseClients(const OperatorCommand& command, const Options& options);
// Prints its findings. False if any check failed.
bool RunDoctor(const OperatorCommand& command, const Options& options);

}  // namespace sidecar

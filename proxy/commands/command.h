// What an operator asks for on the command line, other than to run.
#pragma once

#include <absl/status/status.h>

#include <string>

#include "health/pin.h"
#include "proxy/options.h"

namespace sidecar {

inline constexpr size_t kMaxFleetHosts = 2000;

struct OperatorCommand {
  enum class Name : uint8_t {
    kRun,
    kCheck,
    kDoctor,
    // The rest talk to running sidecars.
    kStatus,
    kIncidents,
    kExplain,
    kSettings,
    kPin,
    kMode,
    kReload,
    kRelease,
  };

  bool asks_a_sidecar() const { return name >= Name::kStatus; }

  Name name = Name::kRun;
  std::vector<Address> admins;  // Only status and incidents take several.
  // The config file that was to name the sidecar, and what is wrong with it, if anything is.
  std::string file;
  absl::Status file_status;
  bool json = false;
  StoreId store = 0;
  RegionId region = 0;
  uint64_t limit = 20;
  uint64_t since_unix_ms = 0;
  Pin::As pin = Pin::As::kNone;
  std::string pin_length;
  Mode mode = Mode::kEnforce;
  bool undo = false;
  Duration patience = 2min;
};

// Prints the answer. With several sidecars, the error says that some did not answer.
absl::Status AskSidecars(const OperatorCommand& command);
// The error says why it was refused.
absl::Status ReloadSidecar(const OperatorCommand& command);
// The error says that clients remain, or why it could not begin.
absl::Status ReleaseClients(const OperatorCommand& command);
// Prints its findings. False if any check failed.
bool RunDoctor(const OperatorCommand& command, const Options& options);

}  // namespace sidecar

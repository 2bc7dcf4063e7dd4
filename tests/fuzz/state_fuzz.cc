// The input is either of the state files.
#include <set>

#include "proto/address.h"
#include "proxy/control/state_dir.h"
#include "tests/fuzz/target.h"

namespace sidecar::fuzz {
namespace {

void CheckSound(const PortMap& map) {
  Require(map.cluster != 0, "a state file names its cluster");
  std::set<uint16_t> ports;
  for (const auto& [id, entry] : map.stores) {
    Require(id != 0 && entry.port != 0, "a store has an id and a port");
    Require(ports.insert(entry.port).second, "a port leads to one store");
    Require(ParseAddress(entry.address).ok(), "a store's address can be dialled");
  }
}

}  // namespace

void TestOneInput(std::string_view input) {
  if (const auto incidents = DecodeIncidents(input); incidents.ok()) {
    const std::string saved = EncodeIncidents(*incidents);
    Require(EncodeIncidents(DecodeIncidents(saved).value()) == saved, "incidents load as saved");
  }
  const absl::StatusOr<PortMap> map = DecodePortMap(input);
  if (!map.ok()) {
    const std::string cause(map.status().message());
    Require(absl::IsDataLoss(map.status()) && !cause.empty() && IsPrintable(cause),
            "a refusal gives its cause on one line");
    return;
  }
  CheckSound(*map);

  const std::string saved = EncodePortMap(*map);
  const absl::StatusOr<PortMap> loaded = DecodePortMap(saved);
  Require(loaded.ok() && *loaded == *map, "what is saved loads as the same map");
  const size_t cut = ChoicesFor(input)() % (saved.rfind('}') + 1);
  Require(!DecodePortMap(saved.substr(0, cut)).ok(), "a file that is cut short is refused");
  Require(!DecodePortMap(saved + std::string(input)).ok(), "two files in one are refused");
}

}  // namespace sidecar::fuzz

// The input is what a client sends, first to the PD port and then to the admin port.
#include "tests/fuzz/http1_admin.h"
#include "tests/fuzz/http1_front_door.h"

namespace sidecar::fuzz {

void TestOneInput(std::string_view input) {
  static HandLoop loop;
  spdlog::set_level(spdlog::level::off);
  std::minstd_rand choices = ChoicesFor(input);
  CheckFrontDoor(loop, input, choices);
  CheckAdminServer(loop, input, choices);
}

}  // namespace sidecar::fuzz

#include "proxy/lifecycle/memo.h"

#include <nlohmann/json.hpp>

#include "proxy/log.h"

namespace sidecar {
namespace {

// All that a running client relies on, beside the ports in the state file.
std::string TermsOf(const Options& options) {
  return fmt::format("{} on {}", options.advertised_url(), options.listen.ToString());
}

}  // namespace

Json MemoOf(const ControlLoop& control, const Options& options) {
  Json pins = Json::array();
  for (const auto& [id, store] : control.directory().stores()) {
    const Pin pin = control.stores().StatusOf(id).pin;
    if (pin.as == Pin::As::kNone || pin.until <= control.loop().Now()) continue;
    pins.push_back({{"store", id},
                    {"as", NameOf(pin.as)},
                    {"left_ms", (pin.until - control.loop().Now()) / 1ms}});
  }
  Json origins = Json::object();
  for (const ShownSetting& setting : options.shown) {
    if (setting.origin != "default") origins[setting.name] = setting.origin;
  }
  return {{"terms", TermsOf(options)},
          {"origins", std::move(origins)},
          {"configured_mode", NameOf(options.mode)},
          {"mode", NameOf(control.stores().mode())},
          {"released", control.release().begun()},
          {"pd", control.pd_view().route.address.ToString()},
          {"pins", std::move(pins)}};
}

absl::Status CheckTerms(const Json& memo, const Options& options) {
  const std::string terms = TextAt(memo, "terms");
  if (memo.is_null() || terms == TermsOf(options)) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "cannot take over: the clients know the running sidecar as {}, and this one would be {}. To "
      "change listen, advertise-host or TLS for clients, restart it and them",
      Printable(terms), TermsOf(options)));
}

void RecallOrigins(const Json& memo, Options& options) {
  for (ShownSetting& setting : options.shown) {
    const std::string origin = TextAt(At(memo, "origins"), setting.name.c_str());
    setting.origin = origin.empty() ? "default" : origin;
  }
}

void ApplyMemo(const Json& memo, ControlLoop& control, const Options& options) {
  // This spares the clients a wait for a member that is away.
  if (const absl::StatusOr<Address> member = ParseAddress(TextAt(memo, "pd")); member.ok())
    control.PreferPdMember(*member);
  if (ModeNamed(TextAt(memo, "configured_mode")) == options.mode) {
    control.SetMode(ModeNamed(TextAt(memo, "mode")).value_or(options.mode));
  }
  for (const Json& pin : At(memo, "pins")) {
    control.PinStore(NumberAt(pin, "store"), PinNamed(TextAt(pin, "as")).value_or(Pin::As::kNone),
                     std::min<uint64_t>(NumberAt(pin, "left_ms"), kLongestPin / 1ms) * 1ms);
  }
  if (At(memo, "released") == true) control.SetReleased(true).IgnoreError();
}

}  // namespace sidecar

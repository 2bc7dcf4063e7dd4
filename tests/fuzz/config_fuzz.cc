// The input is a config file, or one flag written as --NAME=VALUE.
#include "conf/config_file.h"
#include "conf/rules.h"
#include "conf/settings.h"
#include "proxy/transport/socket_address.h"
#include "proxy/units.h"
#include "tests/fuzz/target.h"

namespace sidecar::fuzz {
namespace {

absl::Status Read(std::string_view text, const std::filesystem::path& path, Options& options) {
  Origins origins;
  return ApplyConfigText(text, path, options, origins);
}

std::string Printed(Options options) {
  options.shown = ShownSettings(options, {});
  return options.ConfigText();
}

// It is only named in errors, and never opened.
constexpr std::string_view kFile = "/etc/sidecar.toml";

Options Defaults() { return {.pd = {{"pd.example", 2379}}, .state_dir = "/var/lib/sidecar"}; }

void CheckRefusal(const absl::Status& status, std::string_view origin) {
  const std::string cause(status.message());
  Require(absl::IsInvalidArgument(status) && cause.starts_with(origin),
          "a refusal says where the value was written");
}

void CheckGuards(const Options& options) {
  if (!Validate(options).ok()) return;
  const std::string host = options.advertised().host;
  Require(!IsWildcard(IpAddressOf(host).value_or(host)), "clients are never told a wildcard");
  Require(IsLoopback(options.listen.host) || options.tls.for_clients() || options.remote_clients,
          "other hosts need a certificate, or the option that says otherwise");
}

void CheckFile(std::string_view text) {
  Options options = Defaults();
  if (const absl::Status status = Read(text, kFile, options); !status.ok()) {
    CheckRefusal(status, kFile);
    return;
  }
  CheckGuards(options);

  const std::string printed = Printed(options);
  Options again;
  const absl::Status status = Read(printed, "/elsewhere/sidecar.toml", again);
  Require(status.ok(), "what `check` prints is a config file: " + status.ToString());
  for (const Setting& setting : AllSettings()) {
    Require(setting.show(again) == setting.show(options),
            "what `check` prints has the same " + std::string(setting.name));
  }
}

void CheckFlag(const Setting& setting, std::string_view value) {
  Options options = Defaults();
  if (const absl::Status status = Apply(setting, TextsOf(setting, value), "--flag", options);
      !status.ok()) {
    CheckRefusal(status, "--flag");
    Require(IsPrintable(std::string(status.message())), "a refused value is quoted safely");
    return;
  }
  CheckGuards(options);
  const Texts shown = setting.show(options);
  Options again = Defaults();
  Require(Apply(setting, shown, "--flag", again).ok() && setting.show(again) == shown,
          "a value as shown means the same: " + std::string(setting.name));
}

void CheckUnits(std::string_view text) {
  if (const absl::StatusOr<Duration> duration = ParseDuration(text); duration.ok()) {
    Require(*duration >= 0s && ParseDuration(DurationText(*duration)) == duration,
            "a duration reads back");
  }
  if (const absl::StatusOr<uint64_t> size = ParseSize(text); size.ok()) {
    Require(*size <= INT64_MAX && ParseSize(SizeText(*size)) == size, "a size reads back");
  }
}

void CheckAddresses(std::string_view text) {
  if (const absl::StatusOr<Address> address = ParseAddress(text); address.ok()) {
    Require(ParseAddress(address->ToString()) == address, "an address reads back");
  }
  AddressMap map;
  if (!map.Add(text).ok()) return;
  const size_t equals = text.find('=');
  const auto side = [](std::string_view written) {
    return ParseAddress(std::string(written) + (HasPort(written) ? "" : ":1"));
  };
  const absl::StatusOr<Address> from = side(text.substr(0, equals));
  const absl::StatusOr<Address> to = side(text.substr(equals + 1));
  if (!from.ok() || !to.ok()) return;  // Spaces round a side.
  Require(map.Apply(*from) == *to, "an entry maps FROM to TO");
  const Address other{from->host + "0", from->port};
  Require(map.Apply(other) == other, "an entry maps no other host");
}

}  // namespace

void TestOneInput(std::string_view input) {
  const size_t equals = input.find('=');
  if (!input.starts_with("--") || equals == std::string_view::npos) {
    CheckFile(input);
    return;
  }
  std::string_view value = input.substr(equals + 1);
  if (const Setting* setting = FindSetting(input.substr(2, equals - 2))) CheckFlag(*setting, value);
  if (value.ends_with('\n')) value.remove_suffix(1);
  CheckUnits(value);
  CheckAddresses(value);
}

}  // namespace sidecar::fuzz

#include "proto/address_map.h"

#include <absl/strings/ascii.h>

namespace sidecar {
namespace {

absl::StatusOr<Address> ParseSide(std::string_view padded) {
  const std::string text(absl::StripAsciiWhitespace(std::string(padded)));
  if (HasPort(text)) return ParseAddress(text);
  absl::StatusOr<std::string> host = ParseHost(text);
  if (!host.ok()) return host.status();
  return Address{*std::move(host)};
}

std::string TextOf(const Address& side) {
  return side.port == 0 ? Bracketed(side.host) : side.ToString();
}

}  // namespace

absl::Status AddressMap::Add(std::string_view entry) {
  const size_t equals = entry.find('=');
  if (equals == std::string_view::npos) {
    return absl::InvalidArgumentError("write FROM=TO, as in tikv-1:20160=10.0.0.5:31160");
  }
  const absl::StatusOr<Address> from = ParseSide(entry.substr(0, equals));
  const absl::StatusOr<Address> to = ParseSide(entry.substr(equals + 1));
  if (!from.ok()) return from.status();
  if (!to.ok()) return to.status();
  if ((from->port == 0) != (to->port == 0)) {
    return absl::InvalidArgumentError("give a port on both sides of the =, or on neither");
  }
  if (targets_.try_emplace(TextOf(*from), *to).first->second != *to) {
    return absl::InvalidArgumentError(TextOf(*from) + " is mapped to two addresses");
  }
  return absl::OkStatus();
}

Address AddressMap::Apply(const Address& advertised) const {
  if (const auto exact = targets_.find(advertised.ToString()); exact != targets_.end()) {
    return exact->second;
  }
  const auto by_host = targets_.find(Bracketed(advertised.host));
  return by_host == targets_.end() ? advertised : Address{by_host->second.host, advertised.port};
}

std::vector<std::string> AddressMap::Entries() const {
  std::vector<std::string> entries;
  for (const auto& [from, to] : targets_) entries.push_back(from + "=" + TextOf(to));
  return entries;
}

}  // namespace sidecar

#include "proto/versions.h"

#include <algorithm>
#include <charconv>

namespace sidecar {
namespace {

constexpr auto kBackports = std::to_array<Version>({{6, 5, 12}, {7, 5, 5}, {8, 1, 2}});
constexpr Version kFixedForGood{8, 5, 0};

// Leaves in `text` what follows the three numbers.
std::optional<Version> TakeVersion(std::string_view& text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  Version version{};
  for (uint32_t& part : version) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), part);
    text = {end, text.end()};
    if (error != std::errc{}) return std::nullopt;
    if (&part == &version.back()) break;
    if (!text.starts_with('.')) return std::nullopt;
    text.remove_prefix(1);
  }
  return version;
}

}  // namespace

std::optional<Version> ParseVersion(std::string_view text) { return TakeVersion(text); }

bool HasSoundFollowerReads(std::string_view store_version) {
  std::string_view suffix = store_version;
  const std::optional<Version> version = TakeVersion(suffix);
  const bool prerelease = suffix.starts_with('-');
  if (!version || !(suffix.empty() || prerelease || suffix.starts_with('+'))) return false;

  // 8.5.0-alpha was built for months before the fix.
  const auto has = [&](const Version& fix) {
    return prerelease ? *version > fix : *version >= fix;
  };
  return has(kFixedForGood) || std::ranges::any_of(kBackports, [&](const Version& fix) {
           return (*version)[0] == fix[0] && (*version)[1] == fix[1] && has(fix);
         });
}

}  // namespace sidecar

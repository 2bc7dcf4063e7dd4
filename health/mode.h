#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sidecar {

// Every mode rewrites addresses.
enum class Mode : uint8_t {
  kPassthrough,  // Only relays.
  kObserve,      // Also judges the stores and reports, but steers nothing.
  kEnforce,
};

constexpr bool Inspects(Mode mode) { return mode != Mode::kPassthrough; }
constexpr bool Enforces(Mode mode) { return mode == Mode::kEnforce; }

inline constexpr std::array kModes = {Mode::kPassthrough, Mode::kObserve, Mode::kEnforce};

constexpr std::string_view NameOf(Mode mode) {
  constexpr std::array<std::string_view, kModes.size()> kNames = {"passthrough", "observe",
                                                                  "enforce"};
  return kNames.at(static_cast<size_t>(mode));
}

constexpr std::optional<Mode> ModeNamed(std::string_view name) {
  for (const Mode mode : kModes) {
    if (NameOf(mode) == name) return mode;
  }
  return std::nullopt;
}

// The cures that have a switch of their own.
struct Cures {
  bool hedging = true;
  bool detours = true;
  bool move_leaders = false;
  bool folding = true;
};

// What becomes of a TiCDC capture's entry when a successor registers.
enum class GhostRule : uint8_t {
  kRevoke,  // Its lease is revoked, once its holder must have given it up.
  kWait,    // It is only waited for.
};

}  // namespace sidecar

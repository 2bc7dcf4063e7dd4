// What every fuzz target shares.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>
#include <vector>

namespace sidecar::fuzz {

// Each target defines it.
void TestOneInput(std::string_view input);

// libFuzzer saves the input on an abort.
inline void Require(bool holds, std::string_view property) {
  if (holds) return;
  std::fprintf(stderr, "broken property: %.*s\n", static_cast<int>(property.size()),
               property.data());
  std::abort();
}

inline bool IsPrintable(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

// Choices follow from the input without being part of it, so that a seed file is plain traffic.
inline std::minstd_rand ChoicesFor(std::string_view input) {
  return std::minstd_rand(std::hash<std::string_view>()(input));
}

// Mostly short pieces, which cut prefixes, and some that hold several messages.
inline std::vector<std::string_view> Split(std::string_view bytes, std::minstd_rand& choices) {
  std::vector<std::string_view> pieces;
  while (!bytes.empty()) {
    const size_t longest = choices() % 4 == 0 ? bytes.size() : 7;
    pieces.push_back(bytes.substr(0, 1 + choices() % longest));
    bytes.remove_prefix(pieces.back().size());
  }
  return pieces;
}

}  // namespace sidecar::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): a target includes this once.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sidecar::fuzz::TestOneInput({reinterpret_cast<const char*>(data), size});
  return 0;
}

// JSON from outside, read without exceptions, and JSON for outside.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace sidecar {

using Json = nlohmann::ordered_json;

// Discarded if it is not JSON, and cut off where it nests deeper than anything here does.
Json ParseJson(std::string_view text);
// In ASCII, on one line.
std::string JsonText(const Json& json);

// Null, 0 or empty if `object` has no such key of that type.
const Json& At(const Json& object, const char* key);
uint64_t NumberAt(const Json& object, const char* key);
std::string TextAt(const Json& object, const char* key);

}  // namespace sidecar

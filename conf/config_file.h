#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <map>
#include <string_view>

#include "proxy/options.h"

namespace sidecar {

inline constexpr size_t kMaxConfigBytes = size_t{1} << 20U;

// Where each setting was written, by its name.
using Origins = std::map<std::string_view, std::string>;

// An error names the file, the line and the key. A relative path is taken from the file's
// own directory, so that it does not depend on where the sidecar was started.
absl::Status ApplyConfigFile(const std::filesystem::path& path, Options& options, Origins& origins);
absl::Status ApplyConfigText(std::string_view text, const std::filesystem::path& path,
                             Options& options, Origins& origins);

// For Options::shown.
std::vector<ShownSetting> ShownSettings(const Options& options, const Origins& origins);

}  // namespace sidecar

#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <string_view>

#include "proxy/options.h"

namespace sidecar {

inline constexpr size_t kMaxConfigBytes = size_t{1} << 20U;

// An error names the file, the line and the key. A relative path is taken from the file's
// own directory, so that it does not depend on where the sidecar was started.
absl::Status ApplyConfigFile(const std::filesystem::path& path, Options& options);
absl::Status ApplyConfigText(std::string_view text, const std::filesystem::path& path,
                             Options& options);

// The settings in force, as a config file.
std::string ConfigTextOf(const Options& options);

}  // namespace sidecar

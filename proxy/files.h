#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>

namespace sidecar {

// The whole file. The error names it, and is NotFound if it is missing and OutOfRange if it is
// larger than `limit`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t limit);

}  // namespace sidecar

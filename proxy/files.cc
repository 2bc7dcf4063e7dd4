#include "proxy/files.h"

#include <fcntl.h>

#include <array>

#include "proxy/log.h"
#include "proxy/transport/handles.h"

namespace sidecar {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t limit) {
  const auto failure = [&](int error) {
    return absl::Status(
        error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
        fmt::format("cannot read {}: {}", path.string(), ErrorText(error)));
  };
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return failure(errno);
  std::string text;
  for (std::array<char, 16'384> buffer{}; text.size() <= limit;) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count < 0) return failure(errno);
    if (count == 0) return text;
    text.append(buffer.data(), static_cast<size_t>(count));
  }
  return absl::OutOfRangeError(
      fmt::format("{} is over the limit of {} bytes", path.string(), limit));
}

}  // namespace sidecar

#include "proxy/log.h"

#include <absl/strings/escaping.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <chrono>

namespace sidecar {

void SetUpLog() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("tikv-sidecar"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
}

std::string Printable(std::string_view text) {
  constexpr size_t kLimit = 300;
  return absl::CHexEscape(std::string(text.substr(0, kLimit))) +
         (text.size() > kLimit ? "..." : "");
}

void ThrottledWarning::Log(std::string_view line) {
  constexpr int kLinesPerSecond = 5;
  const int64_t second =
      std::chrono::steady_clock::now().time_since_epoch() / std::chrono::seconds(1);
  if (second_.exchange(second) != second) lines_ = 0;
  if (++lines_ > kLinesPerSecond) {
    ++left_out_;
  } else if (const int64_t left_out = left_out_.exchange(0); left_out > 0) {
    spdlog::warn("{} ({} similar lines left out)", line, left_out);
  } else {
    spdlog::warn("{}", line);
  }
}

}  // namespace sidecar

#pragma once

#include <absl/status/status.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "proxy/json.h"

namespace sidecar {

struct LogOptions;

// One line per event on standard error. It may be called again while other threads log.
void SetUpLog(const LogOptions& options);

// While one lives, its thread's JSON lines have these fields too.
class LogFields {
 public:
  explicit LogFields(const Json& fields);
  LogFields(LogFields&&) = delete;
  ~LogFields();

 private:
  std::string outer_;
};

// Outside text, made safe for one log line: escaped, and cut at 300 bytes.
std::string Printable(std::string_view text);

inline std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

// A warning that peers can provoke at any rate: at most five lines a second, and then a count of
// those left out. Thread-safe.
class ThrottledWarning {
 public:
  void Log(std::string_view line);

 private:
  std::atomic<int64_t> second_{0};
  std::atomic<int> lines_{0};
  std::atomic<int64_t> left_out_{0};
};

}  // namespace sidecar

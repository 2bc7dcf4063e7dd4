#include "proxy/log.h"

#include <absl/strings/escaping.h>
#include <spdlog/pattern_formatter.h>

#include <array>
#include <chrono>
#include <nlohmann/json.hpp>

#include "proxy/json.h"
#include "proxy/log_sink.h"
#include "proxy/options.h"

namespace sidecar {
namespace {

thread_local std::string json_fields;  // With a comma before each.

class JsonMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& line, const std::tm& /*time*/,
              spdlog::memory_buf_t& out) override {
    out.append(JsonText(std::string(line.payload.begin(), line.payload.end())));
    out.append(json_fields);
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

}  // namespace

void SetUpLog(const LogOptions& options) {
  constexpr const char* kName = "tikv-sidecar";
  if (!spdlog::get(kName))
    spdlog::set_default_logger(std::make_shared<spdlog::logger>(kName, NewLogSink()));
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<JsonMessage>('*').set_pattern(
      options.json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%*})"
                   : "%Y-%m-%dT%H:%M:%S.%eZ %l %v");
  spdlog::set_formatter(std::move(formatter));
  constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  spdlog::set_level(kLevels.at(static_cast<size_t>(options.level)));
}

LogFields::LogFields(const Json& fields) {
  const std::string text = JsonText(fields);
  outer_ = std::exchange(json_fields, "," + text.substr(1, text.size() - 2));
}

LogFields::~LogFields() { json_fields = std::move(outer_); }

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

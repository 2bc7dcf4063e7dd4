#include "conf/config_file.h"

#include <toml++/toml.h>

#include <fstream>
#include <sstream>

#include "conf/settings.h"
#include "proxy/log.h"
#include "proxy/transport/handles.h"

namespace sidecar {
namespace {

// The value as it would be written after its flag.
absl::StatusOr<std::string> TextOf(const toml::node& node, const Setting& setting) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (!setting.is_list || !node.is_array())
    return absl::InvalidArgumentError("must be text in quotes");
  std::string joined;
  for (const toml::node& item : *node.as_array()) {
    if (!item.is_string()) return absl::InvalidArgumentError("must be a list of texts in quotes");
    joined += (joined.empty() ? "" : ",") + item.as_string()->get();
  }
  return joined;
}

absl::Status ApplyKey(std::string_view key, const toml::node& node, const std::string& place,
                      Options& options) {
  const Setting* setting = FindSetting(key);
  if (setting == nullptr) {
    const std::string_view closest = ClosestSetting(key);
    return absl::InvalidArgumentError(
        fmt::format("{}: unknown key \"{}\"{}", place, Printable(key),
                    closest.empty() ? "" : fmt::format("; did you mean \"{}\"?", closest)));
  }
  const std::string origin = fmt::format("{}: {}", place, key);
  const absl::StatusOr<std::string> text = TextOf(node, *setting);
  if (!text.ok()) return absl::InvalidArgumentError(origin + " " + MessageOf(text.status()));
  return Apply(*setting, *text, origin, options);
}

}  // namespace

absl::Status ApplyConfigFile(const std::filesystem::path& path, Options& options) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxConfigBytes + 1, '\0');
  if (!file.is_open() || file.read(text.data(), std::ssize(text)).bad()) {
    return absl::InvalidArgumentError(
        fmt::format("cannot read {}: {}", path.string(), ErrorText(errno)));
  }
  text.resize(static_cast<size_t>(file.gcount()));
  return ApplyConfigText(text, path, options);
}

absl::Status ApplyConfigText(std::string_view text, const std::filesystem::path& path,
                             Options& options) {
  if (text.size() > kMaxConfigBytes) {
    return absl::InvalidArgumentError(
        fmt::format("{} is over the limit of {} bytes", path.string(), kMaxConfigBytes));
  }
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError(path.string() +
                                      " has NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(fmt::format("{}:{}: not valid TOML: {}", path.string(),
                                                  error.source().begin.line, error.description()));
  }
  for (const auto& [key, node] : table) {
    const std::string place = fmt::format("{}:{}", path.string(), key.source().begin.line);
    if (absl::Status status = ApplyKey(key.str(), node, place, options); !status.ok())
      return status;
  }
  if (table.contains("state-dir")) options.state_dir = path.parent_path() / options.state_dir;
  return absl::OkStatus();
}

std::string ConfigTextOf(const Options& options) {
  std::ostringstream text;
  for (const Setting& setting : AllSettings()) {
    if (setting.show != nullptr)
      text << setting.name << " = " << toml::value(setting.show(options)) << "\n";
  }
  return text.str();
}

}  // namespace sidecar

#include "conf/config_file.h"

#include <toml++/toml.h>

#include <sstream>

#include "conf/settings.h"
#include "conf/values.h"
#include "proxy/files.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

using Form = Setting::Form;

absl::StatusOr<Texts> TextsOf(const toml::array& list) {
  Texts texts;
  for (const toml::node& item : list) {
    if (!item.is_string()) return absl::InvalidArgumentError("must be a list of texts in quotes");
    texts.push_back(values::Trimmed(item.as_string()->get()));
  }
  return texts;
}

absl::StatusOr<Texts> TextsOf(const toml::table& table) {
  Texts entries;
  for (const auto& [from, to] : table) {
    if (FindSetting(from.str()) != nullptr && from != "pd") {
      return absl::InvalidArgumentError(
          fmt::format("is a table, and takes in the setting \"{}\" below it; move the table to the "
                      "end of the file",
                      from.str()));
    }
    if (!to.is_string()) {
      return absl::InvalidArgumentError(fmt::format(
          R"(needs quotes on both sides, as in "tikv-1.example:20160" = "10.0.0.5:31160"; see line {})",
          from.source().begin.line));
    }
    entries.push_back(fmt::format("{}={}", from.str(), to.as_string()->get()));
  }
  return entries;
}

absl::StatusOr<Texts> TextsOf(const toml::node& node, const Setting& setting) {
  if (const auto* text = node.as_string()) return sidecar::TextsOf(setting, text->get());
  if (const auto* number = node.as_integer()) return Texts{std::to_string(number->get())};
  if (setting.form == Form::kSwitch) {
    if (const auto* on = node.as_boolean()) return Texts{on->get() ? "true" : "false"};
    return absl::InvalidArgumentError("must be true or false");
  }
  if (setting.is_list() && node.is_array()) return TextsOf(*node.as_array());
  if (setting.form == Form::kMap && node.is_table()) return TextsOf(*node.as_table());
  return absl::InvalidArgumentError("must be text in quotes");
}

std::string AdviceOn(std::string_view key, const toml::node& node) {
  const toml::table* section = node.as_table();
  std::string_view closest = ClosestSetting(key);
  if (!closest.empty()) return fmt::format("; did you mean \"{}\"?", closest);
  if (section == nullptr) return "";
  if (!section->empty()) closest = ClosestSetting(section->cbegin()->first.str());
  return "; this file has no sections" +
         (closest.empty() ? ""
                          : fmt::format(", so did you mean \"{}\" at the top level?", closest));
}

absl::Status ApplyKey(const toml::key& key, const toml::node& node,
                      const std::filesystem::path& file, Options& options, Origins& origins) {
  const std::string place = fmt::format("{}:{}", file.string(), key.source().begin.line);
  const Setting* setting = FindSetting(key.str());
  if (setting == nullptr) {
    return absl::InvalidArgumentError(fmt::format("{}: unknown key \"{}\"{}", place,
                                                  Printable(key.str()), AdviceOn(key.str(), node)));
  }
  const std::string origin = fmt::format("{}: {}", place, key.str());
  absl::StatusOr<Texts> written = TextsOf(node, *setting);
  if (!written.ok()) return absl::InvalidArgumentError(origin + " " + MessageOf(written.status()));
  for (std::string& text : *written) {
    if (setting->form != Form::kPath || text.empty() || text.starts_with("~/")) continue;
    std::error_code error;
    text = std::filesystem::absolute(file.parent_path() / text, error).string();
  }
  origins[setting->name] = place;
  return Apply(*setting, *written, origin, options);
}

}  // namespace

absl::Status ApplyConfigFile(const std::filesystem::path& path, Options& options,
                             Origins& origins) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxConfigBytes);
  return text.ok() ? ApplyConfigText(*text, path, options, origins) : text.status();
}

absl::Status ApplyConfigText(std::string_view text, const std::filesystem::path& path,
                             Options& options, Origins& origins) {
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
    if (absl::Status status = ApplyKey(key, node, path, options, origins); !status.ok())
      return status;
  }
  return absl::OkStatus();
}

std::vector<ShownSetting> ShownSettings(const Options& options, const Origins& origins) {
  std::vector<ShownSetting> shown;
  for (const Setting& setting : AllSettings()) {
    std::ostringstream text;
    const Texts value = setting.show(options);
    if (setting.form == Form::kSwitch || setting.form == Form::kNumber) {
      text << value.front();
    } else if (setting.is_list()) {
      toml::array list;
      list.insert(list.end(), value.begin(), value.end());
      text << list;
    } else {
      text << toml::value(value.front());
    }
    const auto origin = origins.find(setting.name);
    shown.push_back({std::string(setting.name), text.str(),
                     origin == origins.end() ? "default" : origin->second});
  }
  return shown;
}

}  // namespace sidecar

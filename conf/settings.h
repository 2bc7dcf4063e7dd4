// The one table of settings. Each is a flag, and a top-level key of the file under the same name.
#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>
#include <string_view>

#include "proxy/options.h"

namespace sidecar {

// One, unless the setting is a list.
using Texts = std::vector<std::string>;

struct Setting {
  enum class Form : uint8_t {
    kText,
    kNumber,  // Written without quotes.
    kSwitch,  // A bare flag; true or false in the file.
    kPath,    // In the file, a relative one starts from the file's directory.
    kList,    // With commas between the items, or a list in the file.
    kMap,     // A list of FROM=TO, or a table in the file.
  };
  enum class Change : uint8_t { kOnReload, kOnRestart };

  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  Form form;
  Change change;
  // Takes texts without surrounding space. The error need not name the setting.
  absl::Status (*apply)(const Texts& value, Options& options);
  // The value in force, as `apply` takes it.
  Texts (*show)(const Options& options);

  bool is_list() const { return form >= Form::kList; }
};

std::span<const Setting> AllSettings();
const Setting* FindSetting(std::string_view name);
// The name that a mistyped one most likely stands for; empty if none is close.
std::string_view ClosestSetting(std::string_view name);

// A value that was written as one text.
Texts TextsOf(const Setting& setting, std::string_view text);
// An error begins with `origin`, which says where the value was written.
absl::Status Apply(const Setting& setting, const Texts& value, std::string_view origin,
                   Options& options);

}  // namespace sidecar

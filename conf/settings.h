// The one table of settings. Each is a flag, and a top-level key of the file under the same name.
#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>
#include <string_view>

#include "proxy/options.h"

namespace sidecar {

struct Setting {
  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  // Takes the value as text, without surrounding space. The error need not name the setting.
  absl::Status (*apply)(std::string_view value, Options& options);
  // The value in force, as text that `apply` takes. Null if there is none.
  std::string (*show)(const Options& options) = nullptr;
  bool is_list = false;
};

std::span<const Setting> AllSettings();
const Setting* FindSetting(std::string_view name);
// The name that a mistyped one most likely stands for; empty if none is close.
std::string_view ClosestSetting(std::string_view name);

// An error begins with `origin`, which says where the value was written.
absl::Status Apply(const Setting& setting, std::string_view value, std::string_view origin,
                   Options& options);

// The defaults, some of which depend on the machine and the environment.
Options DefaultOptions();
// Checks what no single setting can show.
absl::Status Validate(const Options& options);

}  // namespace sidecar

#include "conf/command_line.h"

#include <CLI/CLI.hpp>

#include "conf/config_file.h"
#include "conf/settings.h"
#include "proxy/version.h"

namespace sidecar {
namespace {

constexpr const char* kAbout =
    "Runs beside a TiKV client, which uses it as its PD, and steers the client's requests away "
    "from "
    "ill stores.\n";
constexpr const char* kExamples = R"(Examples:
  tikv-sidecar --pd pd-1:2379,pd-2:2379,pd-3:2379
  tikv-sidecar check --config /etc/tikv-sidecar.toml
  tikv-sidecar --config /etc/tikv-sidecar.toml --mode observe

Then give the client 127.0.0.1:12379 as its only PD endpoint.)";

std::string FlagOf(const Setting& setting) { return "--" + std::string(setting.name); }

void Describe(CLI::App& app) {
  app.footer(kExamples);
  app.get_formatter()->column_width(32);
  app.set_version_flag("--version", "tikv-sidecar " + std::string(kVersion),
                       "Print the version and exit");
  for (const Setting& setting : AllSettings()) {
    CLI::Option* option = app.add_option(FlagOf(setting))
                              ->description(std::string(setting.help))
                              ->type_name(std::string(setting.value_name));
    if (setting.is_list) option->join(',');
  }
  app.add_option("--config")
      ->description("A TOML file, whose keys are the flags above")
      ->type_name("FILE");
  app.add_subcommand("check", "Print the settings in force, or what is wrong with them, and exit")
      ->fallthrough();
  app.add_flag("--reset-state")->description("Set the saved port map aside, and start afresh");
}

absl::StatusOr<Options> OptionsOf(const CLI::App& app) {
  Options options = DefaultOptions();
  absl::Status status;
  if (app.count("--config") > 0)
    status = ApplyConfigFile(app["--config"]->as<std::string>(), options);
  for (const Setting& setting : AllSettings()) {
    const std::string flag = FlagOf(setting);
    if (app.count(flag) > 0)
      status.Update(Apply(setting, app[flag]->as<std::string>(), flag, options));
  }
  options.reset_state = app.count("--reset-state") > 0;
  status.Update(Validate(options));
  if (!status.ok()) return status;
  return options;
}

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(std::span<const char* const> arguments) {
  CLI::App app(kAbout, "tikv-sidecar");
  Describe(app);
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
    absl::StatusOr<Options> options = OptionsOf(app);
    if (!options.ok()) return options.status();
    if (app.got_subcommand("check")) return Invocation{.text_to_print = ConfigTextOf(*options)};
    return Invocation{.options = *std::move(options)};
  } catch (const CLI::CallForHelp&) {
    return Invocation{.text_to_print = app.help()};
  } catch (const CLI::CallForVersion& version) {
    return Invocation{.text_to_print = std::string(version.what()) + "\n"};
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace sidecar
